"""What a layer holds, the key under which it is cached, and the order in which it is built."""

import hashlib
import json
from dataclasses import astuple, dataclass

from sandbox.layers.apt import install_packages
from sandbox.layers.conda import install_program
from sandbox.layers.steps import Steps
from sandbox.recipe import Recipe, Runtime

# Raise this when the same layer would be built differently, so that older ones are not reused.
_FORMAT = 2


@dataclass(frozen=True)
class Built:
    versions: dict[str, str]
    # False if an outage may have kept an optional package out.
    complete: bool


@dataclass(frozen=True)
class Layer:
    programs: tuple[Runtime, ...] = ()
    system_packages: tuple[str, ...] = ()
    optional_packages: tuple[str, ...] = ()
    # Our own shell code, run last.
    finish: str = ""

    @classmethod
    def of(cls, recipe: Recipe) -> "Layer":
        """Return what goes under a recipe's set-up. Sorted, so that more recipes share it."""
        return cls(
            tuple(sorted(recipe.runtimes, key=lambda runtime: runtime.name)),
            tuple(sorted(set(recipe.system_packages))),
            tuple(sorted(set(recipe.optional_packages) - set(recipe.system_packages))),
        )

    def key(self, base_id: str) -> str:
        facts = json.dumps([_FORMAT, base_id, astuple(self)])
        return hashlib.sha256(facts.encode()).hexdigest()[:32]

    def build(self, steps: Steps) -> Built:
        # Packages go first, so that their scripts get the system's Python.
        complete = install_packages(steps, self.system_packages, self.optional_packages)
        versions = {program.name: install_program(steps, program) for program in self.programs}
        if self.finish and (result := steps.run(self.finish)).exit_code:
            raise steps.failure(f"{', '.join(versions)} could not be prepared.", result)
        steps.shell.script("rm -rf /tmp/* /tmp/.[!.]*")
        return Built(versions, complete)
