"""Runs the steps that build a layer, with the operator's network settings and one deadline."""

import time
from collections.abc import Callable

from sandbox.errors import SetupFailed
from sandbox.profile import STATE
from sandbox.registries import Registries
from sandbox.shell import Result, Shell

_CA_BUNDLE = f"{STATE}/ca.pem"
# Downloads and their records can hold a registry's credentials, so all go to /tmp, to be deleted.
_ENV = {"HOME": "/tmp/home", "XDG_CACHE_HOME": "/tmp/cache", "DEBIAN_FRONTEND": "noninteractive"}


class Steps:
    def __init__(
        self, shell: Shell, registries: Registries, seconds: float, progress: Callable[[str], None]
    ) -> None:
        self.shell = shell
        self.progress = progress
        self._registries = registries
        self._deadline = time.monotonic() + seconds
        # apt reads the proxy variables only in lower case.
        proxies = {name.lower(): value for name, value in registries.proxies.items()}
        self._env = {**_ENV, **proxies, **registries.settings(_CA_BUNDLE)}
        shell.write(_CA_BUNDLE, registries.ca_bundle)

    def run(self, command: str) -> Result:
        return self.shell.run(command, timeout=self._deadline - time.monotonic(), env=self._env)

    def failure(self, message: str, result: Result) -> SetupFailed:
        if result.cause:
            message += f" The step was ended by its limit on {result.cause}."
        return SetupFailed(message, self._registries.redact(result.output))
