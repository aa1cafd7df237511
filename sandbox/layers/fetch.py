"""Installs conda-forge's packages: `fetch.py PREFIX SPEC...`. It runs in a set-up container."""

import asyncio
import os
import sys

from rattler import Client, Gateway, VirtualPackage, install, solve
from rattler.exceptions import SolverError

# The exit status when the channel answers and has no such version.
NOT_THERE = 3


async def fetch(prefix: str, specs: "list[str]") -> int:
    mirror = os.environ.get("CONDA_CHANNEL_ALIAS", "").rstrip("/")
    channel = f"{mirror}/conda-forge" if mirror else "conda-forge"
    client = Client.default_client()
    try:
        records = await solve(
            [channel], specs, Gateway(client=client), virtual_packages=VirtualPackage.detect()
        )
    except SolverError as error:
        print(error)
        return NOT_THERE
    await install(records, prefix, client=client, show_progress=False)
    return 0


if __name__ == "__main__":
    status = asyncio.run(fetch(sys.argv[1], sys.argv[2:]))
    sys.stdout.flush()
    os._exit(status)  # the library's threads can crash an interpreter that is shutting down
