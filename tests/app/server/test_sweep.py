import os
import time
from types import SimpleNamespace

from app.runs.run import PullRequest
from app.server.server import Backend
from app.server.services import Services
from app.store import events, leases, proposals, runs, tables
from tests.support.stored import started

DAY = 86_400


def test_the_sweep_applies_retention_and_spares_what_is_needed(database_settings, monkeypatch):
    services, now = Services(database_settings), time.time()
    cache = database_settings.data_dir / "cache"
    ages = {
        "mirrors/1.git/scratch-old": 1,
        "mirrors/1.git/scratch-new": 0,
        "mirrors/1.git": 13,
        "mirrors/2.git": 15,
        "baselines/old": 15,
    }
    for name, days in ages.items():
        (cache / name).mkdir(parents=True, exist_ok=True)
        os.utime(cache / name, (now - days * DAY,) * 2)
    removed = []
    images = [SimpleNamespace(id=days, tagged_at=now - days * DAY) for days in (13, 15)]
    monkeypatch.setattr(services.sandboxes.docker.engine, "images", lambda _: images)
    monkeypatch.setattr(services.sandboxes.docker.engine, "remove_image", removed.append)

    def finished(connection, issue, days, **fields):
        run, lease = started(connection, issue, **fields)
        leases.update(connection, lease, state="finished", finished_at=now - days * DAY)
        connection.execute(tables.documents.insert().values(run_id=run.id, name="a", data=b""))
        return run

    backend = Backend(services)
    with backend.running():
        with services.database.write() as connection:
            for issue in range(25):
                finished(connection, issue, 91)
            pull = PullRequest(number=9, url="", branch="b", base_branch="", head_commit="")
            kept = [finished(connection, 30, 89), finished(connection, 31, 400, pull=pull)]
            proposals.begin(connection, kept[1], "b")
            proposals.opened(connection, 2**40, "b", 9)
            waiting, lease = started(connection, 32, created_at=now - 400 * DAY)
            leases.update(connection, lease, state="waiting")
            for name, handled_at in (("old", now - 31 * DAY), ("new", now), ("pending", None)):
                events.add(connection, events.Arrival(name, name, 1, name))
                change = tables.events.update().filter_by(body=name)
                connection.execute(change.values(handled_at=handled_at))
        backend.sweeper.sweep_storage()
        with services.database.read() as connection:
            left = {stored.run.id for stored in runs.find(connection)}
            documents = connection.execute(tables.documents.select()).all()
            inbox = {row.body for row in connection.execute(tables.events.select())}

    assert left == {run.id for run in [*kept, waiting]}
    assert (len(documents), inbox, removed) == (2, {"new", "pending"}, [15])
    assert [name for name in ages if (cache / name).exists()] == [
        "mirrors/1.git/scratch-new",
        "mirrors/1.git",
    ]
