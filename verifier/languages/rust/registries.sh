#!/bin/sh
# Runs a command with the operator's registries. Their addresses are kept in Cargo's settings, since
# offline it finds a crate by the address that it came from. A login is only ever in a variable.
set -eu
config=${CARGO_HOME:-$HOME/.cargo}/config.toml

keep() {
  mkdir -p "${config%/*}"
  grep -qsxF "[$1]" "$config" || printf '\n[%s]\n%s\n' "$1" "$2" >>"$config"
}

if [ -n "${CARGO_MIRROR_URL:-}" ]; then
  mirror=${CARGO_MIRROR_URL#sparse+}
  export CARGO_REGISTRIES_PROOFPATCH_INDEX="sparse+${mirror%/}/"
  keep source.crates-io 'replace-with = "proofpatch"'
fi

for name in $(env | sed -n 's/^CARGO_REGISTRIES_\([A-Z0-9_]*\)_INDEX=.*/\1/p'); do
  index=$(printenv "CARGO_REGISTRIES_${name}_INDEX")
  login=$(printf %s "$index" | sed -n 's|^sparse+[a-z]*://\([^/]*\)@.*|\1|p')
  bare=$(printf %s "$index" | sed 's|\(https\{0,1\}://\)[^/]*@|\1|')
  if [ -n "$login" ]; then
    decoded=$(printf %s "$login" | sed 's/\\/\\\\/g; s/%/\\x/g')
    export "CARGO_REGISTRIES_${name}_TOKEN=Basic $(env printf %b "$decoded" | base64 | tr -d '\n')"
  elif [ "$bare" != "$index" ]; then
    count=${GIT_CONFIG_COUNT:-0}
    export CARGO_NET_GIT_FETCH_WITH_CLI=true GIT_CONFIG_COUNT=$((count + 1)) \
      "GIT_CONFIG_KEY_$count=url.$index.insteadOf" "GIT_CONFIG_VALUE_$count=$bare"
  fi
  export "CARGO_REGISTRIES_${name}_INDEX=$bare"
  # The variable does not show whether the registry's name has dashes or underscores.
  for joint in _ -; do
    keep "registries.$(printf %s "$name" | tr 'A-Z_' "a-z$joint")" "index = \"$bare\""
  done
done

: "${CARGO_REGISTRY_GLOBAL_CREDENTIAL_PROVIDERS:=cargo:token}"
export CARGO_REGISTRY_GLOBAL_CREDENTIAL_PROVIDERS
exec "$@"
