"""A tiny project in a compiled language, with honest and unsound patches to it."""

from dataclasses import dataclass

from sandbox.checkpoint import File
from verifier.policy import VerifierPolicy
from verifier.projects.resolve import resolve_projects
from verifier.verify import Verifier


@dataclass(frozen=True)
class Case:
    # Whole files by path. None deletes one.
    files: dict[str, str | None]
    verdict: str
    # Words that one of the verdict's reasons must hold. For "regression", the test that it breaks.
    says: str = ""


@dataclass(frozen=True)
class Ecosystem:
    runner: str
    base: dict[str, str]
    cases: dict[str, Case]

    def start(self, sandboxes, checkpoint):
        """Returns a verifier for the base, which has no policy file, and each case's tree."""
        policy, base = VerifierPolicy(), checkpoint.overlay(None, _files(self.base))
        commit = checkpoint.commit(base, [], "Start")
        projects = resolve_projects(checkpoint, base, policy)
        trees = {name: checkpoint.overlay(base, _files(c.files)) for name, c in self.cases.items()}
        return Verifier(sandboxes, checkpoint, commit, policy, projects), trees


def _files(texts):
    return {path: None if text is None else File(text.encode()) for path, text in texts.items()}
