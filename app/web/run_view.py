"""Everything that one viewer may see of a run, and the regions of the page that show it."""

import hashlib
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import sqlalchemy as sa
from markupsafe import Markup

import templates
from agent.trace import Edit, edits_by_path
from app.links import Scope
from app.runs.host import bundle_name, patch_name
from app.runs.run import Run
from app.store.overview import Summary, has_document
from app.store.records import read_document, read_entries, read_evidence
from app.store.run_json import dump_run
from app.web.doubts import doubts_by_file
from app.web.patch_view import may_hold_secret, show_patch
from app.web.responses import html
from app.web.trace_view import Trace, shown_arguments
from verifier.evidence.document import Evidence


@dataclass(frozen=True)
class Candidate:
    """The run's latest change. One that is withheld has no patch and no bundle."""

    evidence: Evidence | None
    patch: bytes = b""
    signed: bool = False
    withheld: bool = False


class Region(NamedTuple):
    html: Markup
    digest: str


def read_candidate(connection: sa.Connection, run: Run, scope: Scope) -> Candidate:
    evidence = read_evidence(connection, run)
    patch = read_document(connection, run.id, patch_name(run.tree)) or b""
    if scope != "trace" and patch and may_hold_secret(patch, evidence):
        return Candidate(evidence, withheld=True)
    return Candidate(evidence, patch, has_document(connection, run.id, bundle_name(run)))


def read_regions(
    connection: sa.Connection, summary: Summary, run: Run, scope: Scope, query: str
) -> dict[str, Region]:
    """Render the page's regions, but not its trace. The `evidence` scope reads no journal.

    `query` holds the link's key, which the page's own links must repeat.
    """
    candidate = read_candidate(connection, run, scope)
    evidence, trace = candidate.evidence, Trace()
    edits: dict[str, list[Edit]] = {}
    if scope == "trace" and candidate.patch:
        entries = read_entries(connection, run.id)
        edits = edits_by_path(entries)
        for entry in entries:
            trace.add(entry)
    values = {
        "run": run,
        "summary": summary,
        "scope": scope,
        "query": query,
        "candidate": candidate,
        "evidence": evidence,
        "headline": evidence and templates.render("evidence/headline.md.j2", evidence=evidence),
        "patch": show_patch(candidate.patch, evidence),
        "doubts": doubts_by_file(evidence) if evidence else {},
        "shown_arguments": partial(shown_arguments, only_subject=scope != "trace"),
        "edits": edits,
        "calls": trace.calls["fixer"],
    }
    names = ("status", "evidence", "diff", "plan", "credits")
    return {name: _region(name, values) for name in names} | cost_region(summary, run)


def cost_region(summary: Summary, run: Run) -> dict[str, Region]:
    """The one region that changes with every step."""
    return {"cost": _region("cost", {"summary": summary, "run": run})}


def version_of(summary: Summary, run: Run) -> str:
    """Changes whenever a region other than the cost may have."""
    return _digest(summary.state + dump_run(run))


def _region(name: str, values: dict[str, Any]) -> Region:
    text = html(f"run/{name}", **values)
    return Region(Markup(text), _digest(text))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
