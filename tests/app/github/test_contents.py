"""What is read through the API is what a checkpoint would give."""

from functools import partial

import pytest

from app.github import contents
from app.github.errors import GitHubError
from app.policy import PolicyError, read_policy
from app.policy.parsing import MAX_BYTES, find_policy

YML, YAML = ".github/proofpatch.yml", ".github/proofpatch.yaml"
SUBMODULE = ("160000", "1" * 40)


def outcome(read):
    try:
        return read().label
    except PolicyError as error:
        return str(error)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a": "b"}, "agent:fix"),
        ({YML: "label: robot"}, "robot"),
        ({YAML: ("100755", "label: robot".encode("utf-16"))}, "robot"),
        ({YML: ""}, "agent:fix"),
        ({YML: "", YAML: ""}, "Keep one"),
        ({YML: "lable: robot"}, "unknown key"),
        ({YML: "#" * (MAX_BYTES + 1)}, "the limit is"),
        ({YML: ("120000", "../real.yml"), "real.yml": "label: robot"}, "not a link"),
        ({YML: SUBMODULE}, "not a link"),
        ({f"{YML}/inside": "label: robot"}, "agent:fix"),
        ({".github": ("120000", "real"), "real/proofpatch.yml": "label: robot"}, "agent:fix"),
        ({".github": SUBMODULE}, "agent:fix"),
    ],
)
def test_the_policy_is_the_same_as_from_a_checkpoint(hosted, repo, checkpoint, files, expected):
    head = hosted.push("main", files)
    checkpoint.fetch(hosted.git_directory, head)
    through_api = outcome(lambda: find_policy(partial(repo.entry, head), repo.blob))
    assert through_api == outcome(lambda: read_policy(checkpoint, head))
    assert expected in through_api


def test_a_commits_policy_is_asked_for_once(hub, hosted, repo):
    read = partial(find_policy, partial(repo.entry, hosted.push("main", {YML: ""})), repo.blob)
    read()
    before = len(hub.requests)
    read()
    assert len(hub.requests) == before


@pytest.mark.parametrize("most", [100, 3])
def test_every_path_is_listed_even_if_github_cuts_the_list(hub, hosted, repo, checkpoint, most):
    files = {"a/b/c/d.py": "", "a/b/é f.py": "", "a/link": ("120000", "b"), "vendor": SUBMODULE}
    head = checkpoint.fetch(hosted.git_directory, hosted.push("main", files))
    hub.faults.truncate_trees(most)
    assert repo.paths(head) == checkpoint.entries(head).keys()


def test_a_listing_that_would_take_too_many_requests_is_refused(hub, hosted, repo, monkeypatch):
    monkeypatch.setattr(contents, "_MOST_LISTINGS", 2)
    hub.faults.truncate_trees(1)
    with pytest.raises(GitHubError, match="too many files"):
        repo.paths(hosted.branches()["main"])
