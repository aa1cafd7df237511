#!/bin/sh
# Fetches the crates. With no lock file those are the newest, unless one needs a newer compiler.
set -u
root=$(cargo locate-project --workspace --message-format plain 2>/dev/null) || exec cargo fetch
lock=${root%/*}/Cargo.lock
[ ! -f "$lock" ] || exec cargo fetch

ours=$(rustc --version | cut -d ' ' -f 2)
if cargo fetch; then
  needed=$(cargo metadata --format-version 1 | grep -o '"rust_version":"[0-9.]*' | cut -d '"' -f 4)
  [ "$(printf '%s\n' "$ours" "$needed" | sort -V | tail -n 1)" != "$ours" ] || exit 0
fi
# This is only the second choice, since it goes by the project's oldest compiler and not by ours.
rm -f "$lock"
CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS=fallback exec cargo fetch
