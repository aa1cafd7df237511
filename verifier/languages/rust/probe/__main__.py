"""Runs as `cargo`, and then again in each of the three roles in which Cargo calls it back."""

import sys

from verifier.languages.rust.probe import binaries, cargo, compiler, doctests

_ROLES = {"rustc": compiler.run, "runner": binaries.run, "rustdoc": doctests.run}

if __name__ == "__main__":
    role, *arguments = sys.argv[1:]
    sys.exit(_ROLES[role](arguments) if role in _ROLES else cargo.run([role, *arguments]))
