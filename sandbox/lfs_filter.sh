# Stands in for Git LFS in a container: `smudge` turns a pointer into its content, and `clean` turns
# that content back. Anything that is not in the clone's store passes through unchanged.
set -eu
input=$(mktemp)
trap 'rm -f "$input"' EXIT
cat >"$input"
if [ "$1" = smudge ]; then
  name=$(head -c 1024 "$input" | sed -n 's/^oid sha256:\([0-9a-f]*\)$/\1/p')
else
  name=$(sha256sum <"$input")
  name=${name%% *}.pointer
fi
if [ -f ".git/large/$name" ]; then cat ".git/large/$name"; else cat "$input"; fi
