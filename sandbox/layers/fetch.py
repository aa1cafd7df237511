"""Installs conda-forge's packages. It runs in a set-up container.

Usage: `fetch.py PREFIX SPEC... [--alone]`, where --alone leaves out all that they depend on.
"""

import asyncio
import os
import sys

from rattler import Client, Gateway, VirtualPackage, install, solve
from rattler.exceptions import SolverError

# The exit status when the channel answers and has no such version.
NOT_THERE = 3


async def fetch(prefix: str, arguments: "list[str]") -> int:
    specs = [argument for argument in arguments if argument != "--alone"]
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
    if "--alone" in arguments:
        names = {spec.split()[0] for spec in specs}
        records = [record for record in records if record.name.normalized in names]
    await install(records, prefix, client=client, show_progress=False)
    return 0


if __name__ == "__main__":
    status = asyncio.run(fetch(sys.argv[1], sys.argv[2:]))
    sys.stdout.flush()
    os._exit(status)  # the library's threads can crash an interpreter that is shutting down
