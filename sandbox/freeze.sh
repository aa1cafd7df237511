# The last step of set-up. At run time a tmpfs hides /workspace, so whatever the install steps
# generated there is saved in an archive, which is later unpacked over each tree.
set -eu
tools=/opt/proofpatch
cd /workspace

# Installed packages stay in the image. A workspace gets a copy if they are small, and otherwise
# links to them. A link is copied as it is, so a monorepo's own packages stay the patched ones.
link_packages() (
  mkdir -p "$2"
  for entry in "$1"/* "$1"/.[!.]*; do
    name=${entry##*/}
    if [ -L "$entry" ] || [ -f "$entry" ] || [ "$name" = .bin ]; then
      cp -a "$entry" "$2/"
    elif [ -d "$entry" ]; then
      case $name in
        @*) link_packages "$entry" "$2/$name" ;;
        .vite*) ;;
        *) ln -s "$entry" "$2/$name" ;;
      esac
    fi
  done
)

# Download caches that a setting cannot move. Under Plug'n'Play, Yarn's cache is the installation.
rm -rf $tools/home/.npm $tools/home/.cache/yarn /usr/local/share/.cache/yarn
[ -n "$(git ls-files --cached --others -x node_modules '*.pnp.cjs' '*.pnp.js')" ] ||
  rm -rf $tools/home/.yarn/berry

links=$(mktemp -d)
mkdir -p $tools/modules
git -c core.quotePath=false ls-files --others --directory | while IFS= read -r path; do
  case $path in
    node_modules/ | */node_modules/)
      kept=$tools/modules/${path%/}
      mkdir -p "${kept%/*}"
      mv "${path%/}" "$kept"
      rm -rf "$kept/.cache" "$kept/.vite" "$kept/.vite-temp" "$kept/.vitest"
      link_packages "$kept" "$links/${path%/}"
      printf '%s\0' "${path%/}"
      ;;
  esac
done >$tools/modules.list
tar -c -C "$links" --null -T $tools/modules.list -f $tools/links.tar
du -sk $tools/modules >$tools/modules.size

# Git does not look into submodules, so each is asked for itself.
in_submodule='git -C "./$1" ls-files -z --others --directory | xargs -0 -r sh -c "$0" "$1"'
with_prefix='for path; do printf "%s/%s\0" "$0" "$path"; done'
{
  git ls-files -z --others --directory
  [ ! -s .git/submodule-paths ] ||
    xargs -0 -n 1 sh -c "$in_submodule" "$with_prefix" <.git/submodule-paths
} | tar -c --exclude=__pycache__ --null -T - -f $tools/carried.tar
# /workspace is emptied and not removed, since an image may declare it as a volume.
rm -rf /workspace/* /workspace/.[!.]* /workspace/..?*
rm -rf /tmp/* /tmp/.[!.]*
mkdir -p /home/sandbox
chmod -R a+rX $tools

grep -q '^sandbox:' /etc/passwd 2>/dev/null || {
  echo 'sandbox:x:10001:10001:Sandbox:/home/sandbox:/bin/sh' >>/etc/passwd
  echo 'sandbox:x:10001:' >>/etc/group
}
