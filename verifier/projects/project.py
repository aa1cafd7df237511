"""The `Project` value: what is installed and run for one tree."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sandbox.recipe import Recipe
from verifier.evidence.document import CheckName, Fact
from verifier.languages.formatter import Formatter
from verifier.policy import ChecksPolicy


@dataclass(frozen=True)
class Project:
    """Resolved once from the base commit, and given to the agent and the verifier alike."""

    recipe: Recipe
    commands: Mapping[CheckName, str]
    # The checks that the policy names. The others were detected.
    configured: frozenset[CheckName]
    # The names of the languages that are set up, and of runners that their probes must expect.
    languages: tuple[str, ...]
    runners: tuple[str, ...]
    # Lock files by their path from the repository's root, and the recipe that regenerates them.
    lock_files: tuple[str, ...]
    relock: Recipe
    # Like `recipe`, for a patch: it first brings the lock files up to date with the manifests.
    relocking_recipe: Recipe
    # The set-up steps that may generate files from the source, each with the text that it runs.
    generate: tuple[tuple[str, str], ...]
    # Whether the detected tests would run what set-up compiled, whatever the tree holds.
    built_once: bool
    # For a reader. None if it is the repository's only project.
    name: str | None = None
    # Its time limit and its report.
    checks: ChecksPolicy = field(default_factory=ChecksPolicy)
    # The folders of the packages that it depends on.
    needs: frozenset[str] = frozenset()
    # The other languages whose code it builds into itself, as maturin does with Rust.
    embeds: frozenset[str] = frozenset()
    # For the agent's changes: its own, and that of its workspace's root.
    formatters: tuple[Formatter, ...] = ()
    facts: tuple[Fact, ...] = ()
    # Steps that build it and what it needs, in case its tests turn out to import the output.
    build: tuple[str, ...] = ()
    # The variables with which set-up takes packages as of a date, where no lock decides them.
    date_variables: tuple[str, ...] = ()
    # The variables with which it ignores the lock files.
    without_lock: Mapping[str, str] = field(default_factory=dict)
    # From each settings file that it lacks to the sample of it.
    samples: Mapping[str, str] = field(default_factory=dict)
    # For each module that set-up may have left out, the step that would install it.
    spares: Mapping[str, str] = field(default_factory=dict)

    @property
    def path(self) -> str:
        return self.recipe.workdir

    @property
    def test_command(self) -> str | None:
        return self.commands.get("test")
