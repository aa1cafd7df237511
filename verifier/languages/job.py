"""How a repository says that it is set up and tested, whichever file says so."""

import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


class Command(NamedTuple):
    """One simple command. A word that only the CI could work out keeps its `$`."""

    words: tuple[str, ...]
    # From the repository's root.
    directory: str = "."
    # The variables that it would run with.
    env: Mapping[str, str] = {}

    @property
    def text(self) -> str:
        return " ".join(self.words)

    def path(self, word: str, workdir: str) -> str:
        """A path among its words, as seen from a project's directory."""
        return posixpath.relpath(posixpath.join("/r", self.directory, word), f"/r/{workdir}")


class Container(NamedTuple):
    """A server that a job runs beside its tests."""

    image: str
    host: str = ""
    # The port at which the tests reach it, if the job says.
    port: int | None = None
    env: Mapping[str, str] = {}


@dataclass(frozen=True)
class Job:
    """A CI job with one row of its matrix, a devcontainer or a Compose file. It is never run."""

    # For a reader, as in ".github/workflows/ci.yml, job test".
    source: str = ""
    commands: tuple[Command, ...] = ()
    # By tool, such as "python" or "pnpm", as the job spells them.
    versions: Mapping[str, str] = field(default_factory=dict)
    containers: tuple[Container, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    # The values of its row of the matrix.
    row: tuple[str, ...] = ()
    # Where the first command that runs the project's tests is in `commands`.
    test_at: int | None = None

    @property
    def preparation(self) -> tuple[Command, ...]:
        """Up to and including the test command, which may install too."""
        return self.commands if self.test_at is None else self.commands[: self.test_at + 1]

    @property
    def test(self) -> Command | None:
        return None if self.test_at is None else self.commands[self.test_at]


def option_values(words: tuple[str, ...], *names: str) -> Iterator[str]:
    """The values of an option, whether written `--name value` or `--name=value`."""
    for word, following in zip(words, (*words[1:], "$"), strict=True):
        name, equals, value = word.partition("=")
        if name in names and "$" not in (value := value if equals else following):
            yield value
