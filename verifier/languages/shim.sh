#!/bin/sh
# Stands in for the build tool whose name it has, and hands the command to that tool's probe.
name=${0##*/} here=${0%/*}
# The real tool is the next on the PATH, and so is the one that any test starts.
PATH=$(printf %s ":$PATH:" | sed "s|:$here:|:|g; s|^:||; s|:\$||")
python=$(command -v /usr/bin/python3 || command -v python3) || exec "$name" "$@"
exec "$python" -ISB -c 'import os, runpy, sys
if sys.version_info < (3, 10): os.execvp(sys.argv[2], sys.argv[2:])
sys.path.insert(0, sys.argv.pop(1))
runpy.run_module("MODULE", run_name="__main__")' "$PROOFPATCH_PROBE/shims" "$name" "$@"
