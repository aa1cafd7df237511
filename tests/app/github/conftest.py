"""A stand-in whose traffic is checked against GitHub's description, and our client on it."""

import uuid

import pytest

from app.github.app import GitHubApp
from app.github.git_data import TreeEntry
from tests.support.github import StandIn
from tests.support.openapi import assert_conforms

FILES = {"README.md": "# Widgets\n", "src/widget.py": "one\ntwo\nthree\n", "docs/old.md": "Old\n"}


@pytest.fixture(scope="module")
def running_hub():
    with StandIn() as hub:
        yield hub
        assert_conforms(hub)


@pytest.fixture
def hub(running_hub):
    """Shared by a module's tests, each of which has a repository and an installation to itself."""
    yield running_hub
    running_hub.faults.clear()
    running_hub.on_request()


@pytest.fixture
def owner():
    return f"acme-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def connect(hub):
    """Starts our client afresh, as after a crash."""
    apps = []

    def connect(write_interval=0, **options):
        options = {"retry_delays": (0, 0, 0)} | options
        apps.append(GitHubApp(hub.app_id, hub.private_key, hub.api_url, write_interval, **options))
        return apps[-1]

    yield connect
    for app in apps:
        app.close()


@pytest.fixture
def github(connect):
    return connect()


@pytest.fixture
def hosted(hub, owner):
    return hub.create_repository(f"{owner}/widgets", FILES, private=True)


@pytest.fixture
def repo(github, hosted):
    return github.repository(hosted.installation_id, hosted.id)


@pytest.fixture
def issue(hosted):
    return hosted.open_issue("It breaks", "Like this.")


@pytest.fixture
def publish(repo, hosted):
    """Commits one change as the App, on a new branch."""

    def publish(branch="proofpatch/1", message="Fix it"):
        base = repo.commit(hosted.branches()["main"])
        tree = repo.create_tree(base.tree, [TreeEntry("src/widget.py", content=b"one\n2\nthree\n")])
        commit = repo.create_commit(message, tree, [base.sha])
        repo.create_branch(branch, commit.sha)
        return commit

    return publish


@pytest.fixture
def pull(repo, publish):
    publish()
    return repo.open_pull("proofpatch/1", "main", "Fix it", "Closes #1")
