"""Which submodules and Git LFS files a run on GitHub gets."""

import pytest

from app.github_host.sources import repository_at
from tests.support.model import finish, shell
from tests.support.world import POLICY


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("../lib.git", "acme/lib"),
        ("../../other/lib", "other/lib"),
        ("git@github.com:other/lib.git", "other/lib"),
        ("ssh://git@GitHub.com:22/other/lib.js/", "other/lib.js"),
        ("https://github.com/other/lib", "other/lib"),
        ("https://github.com.example.invalid/other/lib", None),
        ("https://github.com@example.invalid/other/lib", None),
        ("https://github.com/other/..", None),
        ("../../../lib", None),
        ("/srv/lib", None),
    ],
)
def test_a_submodule_is_fetched_only_from_the_same_host(address, name):
    assert repository_at(address, "https://github.com/acme/app.git") == name


def test_a_run_gets_the_content_that_it_may_read(stage):
    libraries = {
        "public": stage.project({"words": "Public.\n"}, name="others/lib", installed=False),
        "listed": stage.project({"words": "Listed.\n"}, name="acme/listed", private=True),
        "unlisted": stage.project({"words": "Unlisted.\n"}, name="acme/unlisted", private=True),
    }
    names = {"public": "others/lib", "listed": "acme/listed", "unlisted": "acme/unlisted"}
    project = stage.handbook(private=True)
    files = {
        ".gitmodules": "".join(
            f'[submodule "{path}"]\npath = {path}\nurl = ../../{name}\n'
            for path, name in names.items()
        ),
        **{path: ("160000", each.branches()["main"]) for path, each in libraries.items()},
        ".gitattributes": "*.bin filter=lfs\n",
        "a.bin": project.store_lfs(b"Large.\n"),
    }

    def seen_with(listed):
        project.push("main", {**files, POLICY: f"tools: {{repositories: [{listed}]}}"})
        stage.model.script = [shell("cat */words a.bin"), finish(outcome="no_change")]
        project.say(project.open_issue(f"Read [{listed}]"), "/agent fix")
        return stage.model.requests[-1].results[0].split()

    assert seen_with("acme/listed") == ["Listed.", "Public.", "Large."]
    assert seen_with("") == ["Public.", "Large."]
