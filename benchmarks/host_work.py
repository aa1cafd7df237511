"""CPU time of the work on the host between a tree and its evidence, as the patch grows.

python -m benchmarks.host_work [LINES] [CASE...]
"""

import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from sandbox.checkpoint import Checkpoint, File
from verifier.languages.changes import changed_code, is_code_hunk
from verifier.languages.registry import language_of
from verifier.policy import VerifierPolicy
from verifier.screening.screening import Screening

# Each takes a number of lines, and returns a path and the file's two versions.
Case = Callable[[int], tuple[str, str, str]]


def _edited(path: str, start: str, part: str, end: str, old: str, new: str) -> Case:
    """A part is repeated, with its number for `@`, and edited each time."""

    def make(lines: int) -> tuple[str, str, str]:
        count = lines // max(part.count("\n"), 1)
        body = "".join(part.replace("@", str(number)) for number in range(count))
        return path, start + body + end, start + body.replace(old, new) + end

    return make


_TOKEN = "ghp" + "_" + "q7Zr2Lk9Xw4Tb8Nc1Vh6Jm3Pd5Gs0Y"
CASES = {
    "python-repeated": _edited("a.py", "def f():\n", " x += 1\n y = 0\n", "", "y = 0", "y = 1"),
    "python-deletions": _edited("a.py", "def f():\n", " x = @\n y = -@\n", "", " y =", " # y ="),
    "python-methods": _edited("a.py", "class A:\n", " def f@(s):\n  return 1\n", "", "n 1", "n 2"),
    "python-table": _edited("a.py", "x = [\n", " 'a@',\n 0,\n", "]\n", " 0,", " 1,"),
    "js-deletions": _edited("a.js", "function f() {\n", " a(@);\n b();\n", "}\n", " b();\n", ""),
    "js-open-comments": _edited("a.js", "", "x = @ /* a\n", "", " a", " b"),
    "go-deletions": _edited("a.go", "package a\n", "func f@() {\na()\nb()\n}\n", "", "b()\n", ""),
    "go-comments": _edited("a.go", "package a\n", "// @\n// a\n", "var x = 1\n", "// a", "// b"),
    "rust-chain": _edited("a.rs", "fn f() -> i32 { 0\n", " + a@\n + b\n", "}\n", " b", " c"),
    "java": _edited("A.java", "class A {\n", "int f@() {\n g(1);\n}\n", "}\n", "(1)", "(2)"),
    "one-line": _edited("a.conf", "", "//sk-eyJ-token=a", "", "=a", "=b"),
    "moved-secrets": _edited("a.conf", "", f"a {_TOKEN}@aBcDeF\n", "", "a ", "b "),
}


def seconds(checkpoint: Checkpoint, path: str, old: str, new: str) -> float:
    """Ours and our children's, such as git and the parser."""
    base, tree = (checkpoint.overlay(None, {path: File(text.encode())}) for text in (old, new))
    started = sum(os.times()[:4])
    screening = Screening(checkpoint, base, tree, VerifierPolicy())
    _ = screening.guards, screening.risk, screening.suspects, screening.special_cases
    changed_code(screening.diff.files)
    for file in screening.diff.files:
        language_of(path).edited_tests(file)
        for hunk in file.hunks[:200]:
            is_code_hunk(file, hunk)
    return sum(os.times()[:4]) - started


def main() -> None:
    lines = int(sys.argv[1]) if sys.argv[1:] else 1000
    sizes = [lines, 4 * lines, 16 * lines]
    print("| Case |", " | ".join(f"{size:,} lines" for size in sizes), "|\n|---|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as directory:
        checkpoint = Checkpoint(Path(directory))
        seconds(checkpoint, "a.py", "x = 1", "x = 2")  # imports are not the patch's cost
        for name in sys.argv[2:] or CASES:
            print(f"| {name} |", end="")
            for size in sizes:
                print(f" {seconds(checkpoint, *CASES[name](size)):.2f} s |", end="", flush=True)
            print()


if __name__ == "__main__":
    main()
