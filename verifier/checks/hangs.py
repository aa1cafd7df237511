"""Gets a whole run out of a suite in which some tests hang.

A run that is stuck is stopped, and made again without what it was stuck at. It starts over, since
only a run that reaches its end vouches for its results. What hangs on the base is left out from the
start, and tried briefly beside the run, in case the patch cures it.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from templates.wording import some
from verifier.checks.pace import Pace
from verifier.checks.probes import RunOptions
from verifier.checks.watch import STUCK_AT, Patience, SuiteWatch
from verifier.languages.events import Event
from verifier.verdict.log_text import head
from verifier.verdict.suite_run import MAX_ID_LENGTH, ReportedTest, SuiteRun, short_id

# Runs the suite once, in a fresh container.
Attempt = Callable[[RunOptions], SuiteRun]

# With more, it is the suite that hangs, as when every test waits for one fixture.
_MAX_LEFT_OUT = 12
# A patch with more hangs of its own is not worth the wait for its other tests.
_MAX_NEW = 2
# Once this many of the base's hangs are seen not to be cured, the rest are not tried.
_MAX_STILL_STUCK = 2


def run_past_hangs(
    attempt: Attempt, options: RunOptions, watch: SuiteWatch, pace: Pace, time_limit: float
) -> SuiteRun:
    """No attempt is begun after earlier ones have used up `time_limit`."""
    known = [test for test in pace.known_hangs() if _is_in(test, options)]
    # A few named tests are soon run again, and a trace has to come from one run.
    if not known or options.functions is not None or options.trace:
        asked = options.functions
        unasked = [t for t in known if not (asked is None or t.uncollected or t.function in asked)]
        return _until_it_ends(attempt, options, watch, pace, time_limit, unasked)
    with ThreadPoolExecutor(1) as pool:
        apart = pool.submit(_try_apart, attempt, options, pace, known)
        run = _until_it_ends(attempt, options, watch, pace, time_limit, known)
    for test, alone in zip(known, apart.result(), strict=False):
        if alone.complete and not alone.exit_code:
            own = {
                n: each
                for n, each in alone.tests.items()
                if test.id in (each.id, each.function, each.file)
            }
            others = {name: each for name, each in run.tests.items() if name != test.id}
            run = replace(
                run,
                tests=others | own,
                tampered=run.tampered | alone.tampered,
                shadowed=run.shadowed | alone.shadowed,
            )
    return run


def _until_it_ends(
    attempt: Attempt,
    options: RunOptions,
    watch: SuiteWatch,
    pace: Pace,
    time_limit: float,
    known: Sequence[ReportedTest],
) -> SuiteRun:
    # By the name that the probe knows, which may be longer than the one that is stored.
    stuck = {test.id: test for test in known}
    is_whole = options.files is None and options.functions is None
    expected = len(pace.base.tests) if pace.base and is_whole else 0
    doubted: set[str] = set()
    spent = 0.0
    while True:
        watch.begin(pace, expected, len(stuck) - len(known))
        run = attempt(replace(options, watch=watch, left_out=[*stuck]))
        spent += run.seconds
        found = watch.stuck if run.cut_short else []
        can_go_on = all(event.file and event.id not in stuck for event, _ in found)
        most = len(known) + _MAX_NEW if pace.base else _MAX_LEFT_OUT
        if (
            not (found and can_go_on)
            or len(stuck) >= min(most, _MAX_LEFT_OUT)
            or spent > time_limit
        ):
            if found and stuck:
                names = [*stuck, *filter(None, (event.id for event, _ in found))]
                run = replace(run, cut_short=f"{STUCK_AT} {head(some(names, 3), 600)}")
            return _with_stuck(replace(run, slow=watch.slow), [*stuck.values()], pace.base)
        for event, seconds in found:
            if watch.is_planted(event):
                # It comes last in its file, so what hangs is the tearing down of the others.
                sites = [site for site in options.plant_in or () if site != event.file]
                options = replace(options, plant_in=sites)
                continue
            test = _stuck_test(event, seconds)
            # A test that fails is run again before a patch is blamed for it, and a file is not.
            if test.uncollected and pace.is_news(test.id) and test.id not in doubted:
                doubted.add(test.id)
                watch.say(f"  {head(test.id, 120)} is stuck. Running the tests again.")
                continue
            stuck[event.id or ""] = test
            watch.say(f"  {head(test.id, 120)} is stuck. Running the other tests without it.")
            watch.tell_of(event.model_copy(update={"event": "test", "message": test.message}))


def _try_apart(
    attempt: Attempt,
    options: RunOptions,
    pace: Pace,
    known: Sequence[ReportedTest],
) -> list[SuiteRun]:
    """A run of each by itself, for as long as they turn out to be cured."""
    runs: list[SuiteRun] = []
    for test in known:
        if sum(not run.complete for run in runs) >= _MAX_STILL_STUCK:
            break
        quiet = SuiteWatch(Patience(), lambda _: None)
        quiet.begin(pace)
        by_name = not test.uncollected and len(test.function) <= MAX_ID_LENGTH
        alone = replace(
            options,
            files=[test.file],
            functions=[test.function] if by_name else None,
            plant_in=(),
            watch=quiet,
            left_out=[other.id for other in known if other is not test],
        )
        runs.append(attempt(alone))
    return runs


def _is_in(test: ReportedTest, options: RunOptions) -> bool:
    return options.files is None or test.file in options.files


def _stuck_test(event: Event, seconds: float) -> ReportedTest:
    name, function, file = map(short_id, (event.id or "", event.function, event.file))
    message = f"It was stuck for {seconds:.0f} s, and was stopped."
    return ReportedTest(name, function, file, "error", message, times_failed=1, stuck=True)


def _with_stuck(run: SuiteRun, stuck: Sequence[ReportedTest], base: SuiteRun | None) -> SuiteRun:
    if not stuck:
        return run
    if not (run.runner or run.cut_short):  # nothing was left to run, which is no success
        run = replace(run, cut_short=f"{STUCK_AT} {head(stuck[0].id, 200)}")
    files = {test.id for test in stuck if test.uncollected}
    # A runner that leaves a test out by its title also skips its namesakes in other files.
    titles = {_title(test): test for test in stuck if not test.uncollected}
    tests = {name: test for name, test in run.tests.items() if test.file not in files}
    for name, test in tests.items():
        twin = titles.get(_title(test))
        if twin and test.status == "skipped" and not test.message:
            message = f"It was left out with {twin.id}, which was stuck."
            tests[name] = replace(test, message=message)
            if base is None or name in base.tests:  # a patch is not to blame for a new test's title
                tests[name] = replace(tests[name], status="error", times_failed=1, stuck=True)
    return replace(run, tests=tests | {test.id: test for test in stuck})


def _title(test: ReportedTest) -> str:
    """As Jest matches it."""
    return test.function.partition("::")[2].replace(" > ", " ").casefold()
