"""The smallest project with a tester at work on it, and the same with a service."""

import json
import tempfile
from pathlib import Path

from sandbox.checkpoint import Checkpoint
from sandbox.images import VERSIONS_LABEL
from sandbox.recipe import Recipe, Service
from sandbox.sandboxes import local_sandboxes
from tests.support.deployment import PROJECT
from tests.support.model import shell, submit_tests
from tests.support.repos import commit_files

_POLICY = ".github/proofpatch.yml"
_PING = "bash -c 'exec 3<>/dev/tcp/localhost/6379; echo PING >&3; head -n 1 <&3' | grep -q PONG\n"

# Its command also runs whatever the tester adds.
TESTED = PROJECT | {"test.sh": "set -e\n" + PROJECT["test.sh"] + "cat tests/* | sh -e\n"}
# Its tests fail unless Redis answers, so no fix is published or confirmed without the service.
SERVED = TESTED | {
    "test.sh": TESTED["test.sh"] + _PING,
    _POLICY: PROJECT[_POLICY] + "environment:\n  services: [redis]\n",
}
TESTER_TURNS = [
    shell("mkdir tests; echo 'sh greet.sh me | grep Hello' >tests/hello.sh"),
    submit_tests("tests/hello.sh"),
]


def is_confirmed(repository, issue):
    return "Second opinion: confirmed." in repository.bot_comments(issue)[-1].text


def count_services(containers):
    """How many of a deployment's containers are services. They have their image's labels."""
    return sum(
        "redis" in json.loads(each.get(VERSIONS_LABEL, "{}")) for each in containers.values()
    )


def build_service():
    """Beforehand, since a deployment removes the images that it built, even from under another."""
    with tempfile.TemporaryDirectory() as folder:
        checkpoint, recipe = Checkpoint(Path(folder)), Recipe(services=(Service("redis"),))
        local_sandboxes().environment(checkpoint, commit_files(checkpoint, SERVED), recipe)
