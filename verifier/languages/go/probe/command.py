"""Takes a `go test` command apart, and puts it together again with flags of ours."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

# Flags to set, by name. None takes one away.
Changes = Mapping[str, str | None]


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These decide which files a package has, so `go list` needs them too.
_LOADING = _names("tags mod modfile overlay race msan asan compiler")
_VALUED = _names("""C tags mod modfile overlay compiler p asmflags buildmode gccgoflags gcflags
    installsuffix ldflags pgo pkgdir toolexec covermode coverpkg coverprofile exec o vet bench
    benchtime blockprofile blockprofilerate count cpu cpuprofile fuzz fuzztime fuzzminimizetime list
    memprofile memprofilerate mutexprofile mutexprofilefraction outputdir parallel run shuffle skip
    timeout trace""")
_SWITCHES = _names("""a n x v c h help i race msan asan cover work buildvcs json linkshared
    modcacherw trimpath benchmem failfast fullpath short artifacts""")
_NO_SUITE = _names("c n h help i list fuzz")


class Command(NamedTuple):
    # By name. A switch that is on has the value "true".
    flags: Mapping[str, str]
    patterns: tuple[str, ...]
    # What `go test` hands to the test binary unread.
    rest: tuple[str, ...]

    def has(self, switch: str) -> bool:
        return self.flags.get(switch, "false").lower() in ("true", "t", "1")

    @property
    def loading_flags(self) -> list[str]:
        return [f"-{name}={value}" for name, value in self.flags.items() if name in _LOADING]

    def selects(self, name: str) -> bool:
        """Whether its own `-run` and `-skip` let a test function run."""
        run, skip = (_alternatives(self.flags.get(flag, "")) for flag in ("run", "skip"))
        skipped = any(len(levels) == 1 and _matches(levels[0], name) for levels in skip)
        return not skipped and (not run or any(_matches(levels[0], name) for levels in run))

    def pattern_for(self, names: Collection[str]) -> str:
        """A `-run` for just these functions, which keeps its own choice of their sub-tests."""
        patterns = []
        for first, *deeper in _alternatives(self.flags.get("run", "")) or [[""]]:
            if own := sorted(name for name in names if _matches(first, name)):
                patterns.append("/".join([f"^({'|'.join(own)})$", *deeper]))
        return "|".join(patterns) or "^$"

    def words(self, targets: Sequence[str], changes: Changes) -> list[str]:
        # A stored result may be stale, and stopping at one failure would hide the other tests.
        ours = {"json": "true", "failfast": None, "v": None, "C": None}
        flags = {"count": "1", **self.flags, **ours, **changes}
        given = (f"-{name}={value}" for name, value in flags.items() if value is not None)
        return ["go", "test", *given, *targets, *self.rest]


def parse_command(arguments: Sequence[str]) -> Command | None:
    """Takes what follows `go`. None unless it runs a suite of tests."""
    words = list(arguments)
    before_verb = {"-C": 2}.get(words[0], int(words[0].startswith("-C="))) if words else 0
    if words[before_verb : before_verb + 1] != ["test"]:
        return None
    del words[before_verb]
    flags: dict[str, str] = {}
    patterns: list[str] = []
    rest: list[str] = []
    while words:
        word = words.pop(0)
        name, equals, value = word.lstrip("-").removeprefix("test.").partition("=")
        if word in ("-args", "--args", "--"):
            rest, words = [*rest, word, *words], []
        elif not word.startswith("-"):
            (rest if rest else patterns).append(word)
        elif name in _SWITCHES:
            flags[name] = value if equals else "true"
        elif name in _VALUED and (equals or words):
            flags[name] = value if equals else words.pop(0)
        else:
            rest.append(word)
    return None if flags.keys() & _NO_SUITE else Command(flags, tuple(patterns), tuple(rest))


def _alternatives(pattern: str) -> list[list[str]]:
    """Go splits a pattern at each `|`, and then each `/`, that is outside any brackets."""
    found, depth = [[""]], 0
    for piece in re.findall(r"\\.|\[[^\]]*\]|.", pattern):
        depth += {"(": 1, ")": -1}.get(piece, 0)
        if piece == "|" and not depth:
            found.append([""])
        elif piece == "/" and not depth:
            found[-1].append("")
        else:
            found[-1][-1] += piece
    return found if pattern else []


def _matches(pattern: str, name: str) -> bool:
    try:
        return bool(re.search(pattern, name))
    except re.error:
        return True  # Go itself will say what it makes of it.
