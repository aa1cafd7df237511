import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from app.server.sweep import Sweeper
from sandbox.errors import TooLarge
from tests.support.deployment import PROJECT
from tests.support.idle_server import hosted, hub, services
from tests.support.repos import edit

__all__ = ["hosted", "hub", "services"]


def fetched(services, hosted):
    checkpoint, head = services.mirrors.open(hosted.id), hosted.branches()["main"]
    repository = services.registration.github.repository(hosted.installation_id, hosted.id)
    services.mirrors.fetch(checkpoint, repository, head)
    return checkpoint, head


def loose(checkpoint, sha):
    return checkpoint.path / "objects" / sha[:2] / sha[2:]


def cut_short(path):
    data = path.read_bytes()
    path.unlink()
    path.write_bytes(data[:-6])


@pytest.mark.parametrize(
    "damage",
    [
        lambda checkpoint, _: (checkpoint.path / "shallow.lock").touch(),
        lambda checkpoint, _: (checkpoint.path / "HEAD").write_text(""),
        lambda checkpoint, sha: loose(checkpoint, sha).unlink(),
        lambda checkpoint, sha: cut_short(loose(checkpoint, sha)),
    ],
)
def test_a_mirror_is_thrown_away_only_if_it_is_damaged(services, hosted, damage):
    checkpoint, head = fetched(services, hosted)
    began = time.monotonic()
    assert not services.mirrors.repair(hosted.id, began)
    damage(checkpoint, checkpoint.entries(head)["greet.sh"].sha)
    assert services.mirrors.repair(hosted.id, began)
    assert services.mirrors.repair(hosted.id, began), "another run that was using it is told too"

    checkpoint, head = fetched(services, hosted)
    assert checkpoint.read(head, "greet.sh").decode() == PROJECT["greet.sh"]
    assert not services.mirrors.repair(hosted.id, time.monotonic())


def test_a_fetch_that_was_cut_short_is_finished(services, hosted):
    checkpoint, head = fetched(services, hosted)
    loose(checkpoint, checkpoint.entries(head)["greet.sh"].sha).unlink()
    (checkpoint.path / "refs" / "fetched" / head).unlink()
    checkpoint, head = fetched(services, hosted)
    assert checkpoint.read(head, "greet.sh").decode() == PROJECT["greet.sh"]


def test_a_mirror_is_packed_and_keeps_the_trees_that_no_ref_reaches(services, hosted):
    def unreferenced(version):
        text = random.Random(0).randbytes(100_000).hex()
        return {edit(checkpoint, head, {"big": f"{text}{version}{n}"}) for n in range(10)}

    def megabytes():
        return sum(file.stat().st_size for file in checkpoint.path.glob("objects/*/*")) / 2**20

    checkpoint, head = fetched(services, hosted)
    trees = unreferenced("before a fetch")
    assert megabytes() > 1
    hosted.push("main", {"new": "A commit.\n"})
    fetched(services, hosted)
    assert megabytes() < 0.2

    trees |= unreferenced("before the sweep")
    sweeper = Sweeper(services.settings, None, None, None, None)
    with ThreadPoolExecutor() as pool:
        packing = pool.submit(sweeper.pack_mirrors, threading.Event())
        trees.add(edit(checkpoint, head, {"big": "written meanwhile"}))
        packing.result()
    assert megabytes() < 0.4
    reopened = services.mirrors.open(hosted.id)
    assert len({reopened.read(tree, "big") for tree in trees} - {None}) == 21
    assert reopened.is_fetched(head)
    assert not services.mirrors.repair(hosted.id, time.monotonic())


def test_a_repository_over_the_limit_is_refused_before_it_is_fetched(
    hub, services, hosted, monkeypatch
):
    repository = services.registration.github.repository(hosted.installation_id, hosted.id)
    huge = replace(repository.info(), size_kb=3000 * 1024)
    monkeypatch.setattr(repository, "info", lambda: huge)
    with pytest.raises(TooLarge, match="is 3,000 MB, and this server's limit is 2,048 MB"):
        fetched(services, hosted)
    assert all(exchange.is_api for exchange in hub.requests)
