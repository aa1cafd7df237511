"""`proofpatch init`: find the keys that make the checks run, and write a policy file."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli.options import Json, Repo
from app.local.exits import DONE, NOT_VERIFIED, CommandError, Result
from app.local.terminal import print_markdown

if TYPE_CHECKING:
    from app.diagnosis.state import ProjectResult


def init(
    repo: Repo = Path(),
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
    yes: Annotated[
        bool, typer.Option("--yes", help="Try proposed keys unasked. Their set-up has network.")
    ] = False,
    as_json: Json = False,
) -> Result:
    """Try a repository's checks, and write a policy file with the keys that they need."""
    import templates
    from app.diagnosis.policy_file import new_file
    from app.local.init import diagnose
    from app.local.repository import open_repository

    repository = open_repository(repo)
    path = _destination(repository.root, force)
    repository.mention_uncommitted(path)
    diagnosis, outage = diagnose(repository, yes)
    result = diagnosis.result
    assert result is not None

    path.parent.mkdir(exist_ok=True)
    path.unlink(missing_ok=True)  # never write through a link
    path.write_text(new_file(result), encoding="utf-8")

    if not as_json:
        values = {"diagnosis": diagnosis, "outage": outage, "path": str(path)}
        print_markdown(templates.render("init/report.md.j2", **values))
    projects = [_as_json(project) for project in result.projects]
    data = {
        "outcome": "written",
        "path": str(path),
        "setup": projects[0]["setup"],
        "checks": projects[0]["checks"],
        "problem": outage or next(filter(None, (each["problem"] for each in projects)), None),
        "projects": projects,
        "keys": result.policy_keys,
        "proposal": diagnosis.proposal and diagnosis.proposal.text,
        "reason": diagnosis.stopped or None,
    }
    return Result(data, NOT_VERIFIED if diagnosis.failed else DONE)


def _as_json(project: "ProjectResult") -> dict[str, Any]:
    shown = {"name", "command", "result", "log", "cause", "cure"}
    return project.model_dump(include={"path", "name", "facts", "setup"}) | {
        "checks": [check.model_dump(include=shown) for check in project.checks],
        "problem": project.problem or None,
    }


def _destination(root: Path, force: bool) -> Path:
    from verifier.policy import POLICY_FILES

    existing = [root / name for name in POLICY_FILES if os.path.lexists(root / name)]
    if existing and not force:
        raise CommandError(f"{existing[0]} exists already. --force would replace it.")
    if (root / ".github").is_symlink():
        raise CommandError(f"{root / '.github'} is a link, and policy is not read through one.")
    return existing[0] if existing else root / POLICY_FILES[0]
