"""The reference: a project's own test command, in the image and limits that its verdict has."""

from contextlib import contextmanager


@contextmanager
def prepared(executor, tree):
    """A new container, in which the tests can start at once."""
    with executor.open(tree) as workspace:
        executor.generation.repeat(workspace)
        yield workspace


def run_plainly(workspace, command, timeout):
    # Tests of coloured output do not expect this variable, and a verdict runs without it too.
    return workspace.run(f"unset NO_COLOR\n{command}", timeout=timeout)


def bare_seconds(executor, tree):
    """The command alone, without the container's start or the checkout."""
    with prepared(executor, tree) as workspace:
        result = run_plainly(workspace, executor.project.test_command, executor.policy.timeout)
    print(f"  Bare: {result.seconds:.1f} s, exit status {result.exit_code}")
    # Some suites have tests that fail on any tree. A limit or a crash would spoil the reference.
    if result.cause or result.exit_code not in (0, 1):
        raise RuntimeError(f"The bare run did not finish: {result.cause or result.output[-1000:]}")
    return result.seconds
