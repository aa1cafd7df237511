"""`proofpatch init`: show what was detected, try the checks, and write a policy file."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from app.cli.options import Json, Repo
from app.local.exits import CommandError, Result
from app.local.terminal import print_markdown, say

if TYPE_CHECKING:
    from app.local.repository import LocalRepository
    from app.policy import Policy
    from verifier.checks.calibration import Baseline
    from verifier.evidence.document import CheckName
    from verifier.projects.project import Project

_LOG_CHARACTERS = 1500


class Tried(NamedTuple):
    result: str
    log: str = ""


def init(
    repo: Repo = Path(),
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
    as_json: Json = False,
) -> Result:
    """Try a repository's checks, and write a commented policy file."""
    import templates
    from app.local.repository import open_repository
    from app.policy import Policy
    from sandbox.errors import ContainerLost, EngineUnavailable, EngineUnfit, SetupFailed
    from verifier.evidence.document import CHECKS
    from verifier.projects.resolve import resolve_project

    repository = open_repository(repo)
    path = _destination(repository.root, force)
    repository.mention_uncommitted(path)
    workdir = repository.subdirectory or "."
    policy = Policy.model_validate({"environment": {"workdir": workdir}})
    project = resolve_project(repository.checkpoint, repository.head, policy)

    tried, problem, problem_log = {}, None, ""
    try:
        tried = _try_checks(repository, policy, project) if project.commands else {}
    except (SetupFailed, EngineUnavailable, EngineUnfit, ContainerLost) as error:
        problem, problem_log = str(error), getattr(error, "log", "")[-_LOG_CHARACTERS:]

    text = templates.render(
        "init/policy.txt.j2",
        workdir=workdir,
        names=CHECKS,
        commands=project.commands,
        defaults=Policy(),
        quoted=lambda value: json.dumps(value, ensure_ascii=not value.isprintable()),
    )
    path.parent.mkdir(exist_ok=True)
    path.unlink(missing_ok=True)  # never write through a link
    path.write_text(f"{text}\n", encoding="utf-8")

    checks = []
    for name in CHECKS:
        command = project.commands.get(name)
        outcome = tried.get(name, Tried("was not tried" if command else "none detected"))
        checks.append({"name": name, "command": command, **outcome._asdict()})
    # The steps that prepare our own directory are the same for every project.
    setup = [step for step in project.recipe.setup if "/opt/proofpatch" not in step]
    found = {"path": str(path), "setup": setup, "checks": checks, "problem": problem}
    if not as_json:
        print_markdown(templates.render("init/report.md.j2", problem_log=problem_log, **found))
    return Result({"outcome": "written", **found})


def _destination(root: Path, force: bool) -> Path:
    from verifier.policy import POLICY_FILES

    existing = [root / name for name in POLICY_FILES if os.path.lexists(root / name)]
    if existing and not force:
        raise CommandError(f"{existing[0]} exists already. --force would replace it.")
    if (root / ".github").is_symlink():
        raise CommandError(f"{root / '.github'} is a link, and policy is not read through one.")
    return existing[0] if existing else root / POLICY_FILES[0]


def _try_checks(
    repository: "LocalRepository", policy: "Policy", project: "Project"
) -> dict["CheckName", Tried]:
    from app.local.sandboxes import open_sandboxes, open_verifier

    tried: dict[CheckName, Tried] = {}
    with open_sandboxes(repository) as sandboxes:
        verifier = open_verifier(sandboxes, repository, repository.head, policy, project)
        environment = verifier.executor().environment
        for name, command in project.commands.items():
            if name == "test":
                tried[name] = _describe_tests(verifier.baseline())
                continue
            say(f"Trying the {name} check.")
            with sandboxes.workspace(environment, repository.checkpoint, repository.head) as box:
                run = box.run(command, timeout=policy.checks.timeout)
            tried[name] = _describe_exit(run.exit_code, run.output)
    return tried


def _describe_tests(baseline: "Baseline") -> Tried:
    run = baseline.run
    if run.cut_short:
        return Tried(run.cut_short, run.log[-_LOG_CHARACTERS:])
    if not run.tests:
        result, log = _describe_exit(run.exit_code, run.log)
        return Tried(f"{result}, and reports no single tests, so it cannot prove a fix", log)
    if not baseline.failing:
        return Tried(f"runs: {baseline.passed} passed")
    names = "\n".join(baseline.failing[:10]) if baseline.passed else run.log[-_LOG_CHARACTERS:]
    return Tried(f"runs: {baseline.passed} passed, {len(baseline.failing)} failed", names)


def _describe_exit(status: int | None, log: str) -> Tried:
    if status == 0:
        return Tried("passes")
    return Tried(f"fails with status {status}", log[-_LOG_CHARACTERS:])
