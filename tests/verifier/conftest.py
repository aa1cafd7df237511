import pytest

from sandbox.checkpoint import Checkpoint
from tests.support.repos import commit_files, edit
from verifier.checks.baseline import DirectoryBaselines
from verifier.patch.diff import read_diff
from verifier.policy import VerifierPolicy
from verifier.projects.resolve import resolve_projects
from verifier.verify import Verifier


@pytest.fixture(scope="session")
def baselines(tmp_path_factory):
    return DirectoryBaselines(tmp_path_factory.mktemp("baselines"))


@pytest.fixture
def verify(sandboxes, checkpoint, baselines):
    """Judges a project with some files replaced. The same manifests share one image."""

    def judge(project, patch, policy=None, **options):
        commit = commit_files(checkpoint, project)
        policy = VerifierPolicy.model_validate(policy or {})
        resolved = resolve_projects(checkpoint, commit, policy)
        verifier = Verifier(sandboxes, checkpoint, commit, policy, resolved, baselines)
        return verifier.verify(edit(checkpoint, commit, patch), **{"pin_hunks": False, **options})

    return judge


@pytest.fixture
def verifier_for(sandboxes, checkpoint):
    def make(files, command, sandboxes=sandboxes):
        commit = commit_files(checkpoint, files)
        policy = VerifierPolicy.model_validate({"checks": {"test": command}})
        projects = resolve_projects(checkpoint, commit, policy)
        return Verifier(sandboxes, checkpoint, commit, policy, projects)

    return make


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """One checkpoint for all: trees are named by their content, so tests cannot collide."""
    return Checkpoint(tmp_path_factory.mktemp("reading") / "checkpoint.git")


@pytest.fixture(scope="session")
def diff_of(store):
    def diff_of(base, changes):
        old = edit(store, None, base)
        return read_diff(store, old, edit(store, old, changes))

    return diff_of


@pytest.fixture
def projects(checkpoint):
    def resolve(files, **policy):
        tree = edit(checkpoint, None, files)
        return resolve_projects(checkpoint, tree, VerifierPolicy.model_validate(policy))

    return resolve


@pytest.fixture
def project(projects):
    return lambda files, **policy: projects(files, **policy)[0]
