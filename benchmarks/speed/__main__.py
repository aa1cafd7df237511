"""Measure Proofpatch beside each reference, with a scripted model that answers at once.

Usage: python -m benchmarks.speed [PART...]    Parts: steps corpus latency webhooks startup growth
"""

import os
import platform
import sys

from benchmarks.speed import corpus, growth, latency, startup, steps, webhooks

PARTS = {
    part.__name__.rpartition(".")[2]: part
    for part in (steps, corpus, latency, webhooks, startup, growth)
}


def main(names):
    if unknown := set(names) - set(PARTS):
        sys.exit(f"No part is called {', '.join(sorted(unknown))}.\n\n{__doc__}")
    rows = []
    for name in names or PARTS:
        print(f"\n{name}", flush=True)
        rows += PARTS[name].measure()
    print(f"\n{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print("| What | Proofpatch | Reference | Result | Target | Met |\n|---|---|---|---|---|---|")
    for row in rows:
        print(row)
    return 0 if all(row.met for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
