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
    # Words that one of the verdict's reasons must hold.
    says: str = ""


@dataclass(frozen=True)
class Ecosystem:
    runner: str
    base: dict[str, str]
    cases: dict[str, Case]

    def judge(self, sandboxes, checkpoint):
        """Returns a function from a case's name to its evidence. There is no policy file."""
        policy, base = VerifierPolicy(), checkpoint.overlay(None, _files(self.base))
        commit, projects = (
            checkpoint.commit(base, [], "Start"),
            resolve_projects(checkpoint, base, policy),
        )
        verifier = Verifier(sandboxes, checkpoint, commit, policy, projects)

        def verify(name, **options):
            tree = checkpoint.overlay(base, _files(self.cases[name].files))
            return verifier.verify(tree, **options)

        return verify


def _files(texts):
    return {path: None if text is None else File(text.encode()) for path, text in texts.items()}
