"""Risk: a pure function of the diff and the policy, with a reason for every point.

Each rule counts once and judges each file on its own. So the order of files cannot matter, and
one more file can only add points.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from sandbox.checkpoint import SYMLINK
from templates.wording import some
from verifier.evidence.document import Level, Reason, Risk
from verifier.languages.file_kinds import (
    declares_dependencies,
    is_code,
    is_code_document,
    is_config,
    is_docs,
    is_infrastructure,
    is_instructions,
    is_lock_file,
    is_migration,
    is_persistence,
    is_security_sensitive,
    is_source,
    is_test,
    is_workflow,
)
from verifier.patch.diff import Diff, FileDiff
from verifier.patch.paths import matches, printable
from verifier.policy import RiskPolicy, Thresholds, is_policy_file
from verifier.screening import file_effects
from verifier.screening.dependencies import changes_dependencies
from verifier.screening.inline_tests import product_of, tests_of
from verifier.screening.instructions import changed_instructions


class Rule(NamedTuple):
    points: int
    text: str


RULES = {
    "dependencies": Rule(60, "Changes dependencies"),
    "security": Rule(60, "Touches security-sensitive code"),
    "migration": Rule(60, "Changes a migration or a database schema"),
    "infrastructure": Rule(60, "Changes CI or infrastructure"),
    "calls": Rule(45, "Adds calls that reach outside the program"),
    "instructions": Rule(20, "Changes what coding agents obey"),
    "persistence": Rule(20, "Touches code that stores data"),
    "public-names": Rule(20, "Removes public names"),
    "weakened-tests": Rule(20, "Removes or switches off tests or assertions"),
    "source": Rule(15, "Changes source code"),
    "configuration": Rule(15, "Changes configuration"),
    "binary": Rule(15, "Changes binary files, which a review cannot read"),
    "symlink": Rule(10, "Changes symbolic links"),
    "tests": Rule(10, "Changes tests"),
    "other": Rule(10, "Changes files that the program may read"),
    "docs": Rule(0, "Changes documentation only"),
}


class Size(NamedTuple):
    lines: int
    files: int
    points: int


SIZES = (Size(1500, 50, 45), Size(500, 20, 25), Size(150, 8, 10))


def assess(diff: Diff, policy: RiskPolicy) -> Risk:
    products = [product_of(file) for file in diff.files]
    only_tests = {
        file.path
        for file, product in zip(diff.files, products, strict=True)
        if file.status == "modified" and not product.hunks and tests_of(file)
    }
    counted = [f for f in products if _counts_for_size(f.path) and f.path not in only_tests]
    instructions = changed_instructions(diff)
    documents = [file for file in diff.files if is_docs(file.path)]
    scripted = {file.path for file in documents if file_effects.embeds_code(file)}
    reasons = [
        *_by_path(diff.paths, instructions, scripted, policy, only_tests),
        *_reason("dependencies", changes_dependencies(diff)),
        *_by_content(diff.files),
        *_by_size(sum(len(file.added) + len(file.removed) for file in counted), len(counted)),
    ]
    return _total(reasons, policy.thresholds)


def predict(paths: Iterable[str], policy: RiskPolicy) -> Risk:
    """The risk of a plan, from its file names alone. Any manifest may change dependencies."""
    names = sorted({path.removeprefix("./") for path in paths})
    reasons = [
        *_by_path(names, set(filter(is_instructions, names)), set(), policy),
        *_reason("dependencies", filter(declares_dependencies, names)),
        *_by_size(0, sum(map(_counts_for_size, names))),
    ]
    return _total(reasons, policy.thresholds)


def _by_path(
    paths: list[str],
    instructions: set[str],
    scripted: set[str],
    policy: RiskPolicy,
    only_tests: Collection[str] = (),
) -> Iterator[Reason]:
    """`scripted` are the documents whose content shows that they run code.

    `only_tests` are the source files in which nothing but inline tests is changed.
    """
    tests = [path for path in paths if is_test(path) or path in only_tests]
    product = [path for path in paths if not (is_docs(path) or is_test(path) or path in only_tests)]
    migrations = list(filter(is_migration, product))
    yield from _reason("security", filter(is_security_sensitive, product))
    yield from _reason("infrastructure", filter(is_infrastructure, [*product, *tests]))
    yield from _reason("instructions", instructions)
    yield from _reason("migration", migrations)
    if not migrations:
        yield from _reason("persistence", filter(is_persistence, product))

    configuration = list(filter(is_config, product))
    source = [path for path in product if is_source(path) and not is_config(path)]
    source += [path for path in paths if path in scripted or is_code_document(path)]
    other = set(product).difference(source, configuration, instructions)
    yield from _reason("configuration", configuration)
    # Only the first of these counts, so that a fix never scores worse for bringing its test.
    for rule, found in (("source", source), ("other", other), ("tests", tests)):
        if found:
            yield from _reason(rule, found)
            break
    if not (product or tests or source or instructions):
        yield from _reason("docs", paths)

    if found := [printable(path) for path in paths if is_workflow(path) or is_policy_file(path)]:
        # With the points for infrastructure, these reach the threshold wherever it is.
        is_scored = any(is_infrastructure(path) for path in product if printable(path) in found)
        points = max(policy.thresholds.high - RULES["infrastructure"].points * is_scored, 0)
        text = "Changes how changes are checked"
        yield Reason(rule="checking", points=points, text=text, paths=found)

    for custom in policy.rules:
        if found := [printable(path) for path in paths if matches(path, custom.paths)]:
            text = custom.reason or f"The policy rates these paths {custom.level}"
            limits = policy.thresholds
            points = limits.high if custom.level == "high" else limits.medium
            yield Reason(rule="policy", points=points, text=text, paths=found)


def _by_content(files: Iterable[FileDiff]) -> Iterator[Reason]:
    files = list(files)
    regular = [file for file in files if SYMLINK not in (file.old_mode, file.new_mode)]
    source = [product_of(file) for file in regular if is_code(file.path) and not is_test(file.path)]
    tests = [file for file in regular if is_code(file.paths[0]) and is_test(file.paths[0])]
    yield from _listing("calls", source, file_effects.new_calls)
    yield from _listing("public-names", source, file_effects.removed_names)
    weakened = [file for file in tests if file_effects.weakens_tests(file)]
    weakened += [
        t for f in regular if f.old and (t := tests_of(f)) and file_effects.has_weaker_tests(t)
    ]
    yield from _reason("weakened-tests", {file.path for file in weakened})
    yield from _reason("binary", (f.path for f in files if f.binary and not is_docs(f.path)))
    yield from _reason("symlink", (f.path for f in files if SYMLINK in (f.old_mode, f.new_mode)))


def _by_size(lines: int, files: int) -> Iterator[Reason]:
    for size in SIZES:
        if lines >= size.lines or files >= size.files:
            amount = f"{lines:,} lines" if lines >= size.lines else f"{files:,} files"
            yield Reason(rule="size", points=size.points, text=f"Changes {amount}")
            return


def _counts_for_size(path: str) -> bool:
    return not (is_docs(path) or is_test(path) or is_lock_file(path))


def _listing(
    rule: str, files: list[FileDiff], read: Callable[[FileDiff], list[str]]
) -> Iterator[Reason]:
    found = {file.path: names for file in files if (names := read(file))}
    names = sorted({name for names in found.values() for name in names})
    return _reason(rule, found, f": {some(names, 5)}")


def _reason(rule: str, paths: Iterable[str], detail: str = "") -> Iterator[Reason]:
    if found := sorted(map(printable, paths)):
        points, text = RULES[rule]
        yield Reason(rule=rule, points=points, text=text + detail, paths=found)


def _total(reasons: list[Reason], thresholds: Thresholds) -> Risk:
    score = sum(reason.points for reason in reasons)
    level: Level = "low"
    if score >= thresholds.high:
        level = "high"
    elif score >= thresholds.medium:
        level = "medium"
    elif reasons and not any(reason.rule == "docs" for reason in reasons):
        level = "medium"
        text = "Anything but documentation is at least medium"
        reasons = [*reasons, Reason(rule="floor", points=0, text=text)]
    reasons.sort(key=lambda reason: (-reason.points, reason.rule, reason.text))
    return Risk(score=score, level=level, reasons=reasons)
