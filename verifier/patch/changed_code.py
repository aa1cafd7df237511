"""The changed code of one file, in the terms in which a trace is read."""

from dataclasses import dataclass

# A tracer reports the opening of a data file as this line.
WHOLE_FILE = 0


@dataclass(frozen=True)
class ChangedCode:
    path: str
    # Each changed statement's lines. It has run if any of them has.
    statements: tuple[range, ...] = ()
    # A test that runs one of these lines inside a function exercises the change.
    in_functions: frozenset[int] = frozenset()
    # These take effect when the file is loaded, so no one test runs them.
    on_load: frozenset[int] = frozenset()
    # Names that the file did not have before.
    new_names: frozenset[str] = frozenset()
    # Changed in a way that no tracer can follow, as code in another language is.
    opaque: bool = False
    # The tests may run a compiler's output, and never load the file under its own name.
    compiled: bool = False

    @property
    def watched(self) -> frozenset[int]:
        return self.in_functions.union(self.on_load, *self.statements)

    def is_reached_at(self, line: int, *, nested: bool) -> bool:
        """Whether running a line, inside a function or outside any, exercises the change."""
        return line in (self.in_functions if nested else self.on_load)
