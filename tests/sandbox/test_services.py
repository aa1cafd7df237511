import subprocess
import sys
import time
import uuid
from dataclasses import replace

import pytest

from sandbox.errors import SetupFailed
from sandbox.recipe import Recipe, Service
from sandbox.sandboxes import RUN_LABEL, Docker
from tests.support.repos import commit_files

NAMED = (
    Service(
        "postgres",
        port=5544,
        env={"POSTGRES_USER": "my app", "POSTGRES_PASSWORD": "one"},
        hosts=("db",),
        databases=("more", "postgres"),
    ),
    Service("redis", env={"REDIS_PASSWORD": "it's"}),
    Service(
        "mysql", env={"MARIADB_USER": "app", "MYSQL_PASSWORD": "it's", "MYSQL_DATABASE": "a-b"}
    ),
)
CLIENTS = """
import socket, psycopg, pymysql

with psycopg.connect(host="db", user="my app", password="another") as db:
    db.execute("CREATE EXTENSION pg_trgm; CREATE TABLE once (a int)")
    assert db.execute("SHOW server_encoding").fetchone() == ("UTF8",)
psycopg.connect().execute("CREATE ROLE only_a_superuser_can SUPERUSER")
psycopg.connect(host="postgres", user="postgres", dbname="more")

with socket.create_connection(("redis", 6379)) as redis:
    redis.sendall(b'AUTH "it\\'s"\\r\\nINCR once\\r\\nQUIT\\r\\n')
    assert redis.makefile().read().split() == ["+OK", ":1", "+OK"]

mysql = pymysql.connect(host="mysql", user="app", password="it's", database="a-b").cursor()
mysql.execute("CREATE DATABASE once")
mysql.execute("SELECT CONVERT_TZ('2020-01-01', 'UTC', 'Europe/Paris')")
assert mysql.fetchone()[0]
pymysql.connect(host="127.0.0.1", user="root")
"""
SERVER = """
USER root
ENV GREETING=image KEPT=kept
VOLUME /srv/state
WORKDIR /srv/state
EXPOSE 8123
ENTRYPOINT ["sh", "-ec"]
CMD ["{ echo $GREETING $KEPT; id -u; grep CapBnd /proc/self/status; ls /sys/class/net; \
touch /etc/x 2>&1 || :; } >index.html; sleep 0.3; exec python3 -m http.server 8123"]
"""
HOLDER = """
import sys, pathlib, dataclasses
from sandbox.checkpoint import Checkpoint
from sandbox.recipe import Recipe, Service
from sandbox.sandboxes import local_sandboxes

sandboxes = dataclasses.replace(local_sandboxes(), run=sys.argv[1])
checkpoint, commit = Checkpoint(pathlib.Path(sys.argv[2])), sys.argv[3]
environment = sandboxes.environment(checkpoint, commit, Recipe(services=(Service("redis"),)))
with sandboxes.workspace(environment, checkpoint, commit):
    print("open", flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def commit(checkpoint):
    return commit_files(checkpoint, {"clients.py": CLIENTS})


@pytest.fixture
def labelled(sandboxes):
    return replace(sandboxes, run=uuid.uuid4().hex)


def running(sandboxes):
    return len(sandboxes.docker.engine.containers({RUN_LABEL: sandboxes.run}))


def test_named_services_are_configured_and_fresh_each_time(labelled, checkpoint, commit):
    clients = "uv venv $VIRTUAL_ENV && uv pip install 'psycopg[binary]' 'pymysql[rsa]'"
    recipe = Recipe(setup=(clients,), services=NAMED)
    environment = labelled.environment(checkpoint, commit, recipe)
    without = labelled.environment(checkpoint, commit, replace(recipe, services=()))
    assert environment.image == without.image
    assert set(environment.versions) - set(without.versions) == {"postgres", "redis", "mysql"}

    for prepare in [(), ("python -c 'import psycopg; psycopg.connect()'",)]:
        prepared = replace(environment, recipe=replace(recipe, prepare=prepare))
        with labelled.workspace(prepared, checkpoint, commit) as workspace:
            assert workspace.failed_preparation is None
            assert running(labelled) == 4
            result = workspace.run("python clients.py", timeout=60)
            assert result.exit_code == 0, result.output
        assert running(labelled) == 0


def test_an_image_runs_its_own_command_as_confined_as_the_workspace(
    labelled, derive, checkpoint, commit
):
    service = Service("web", image=derive("proofpatch-runner", SERVER), env={"GREETING": "policy"})
    recipe = Recipe(services=(service,))
    environment = labelled.environment(checkpoint, commit, recipe)

    with labelled.workspace(environment, checkpoint, commit) as workspace:
        fetch = "import urllib.request as r; print(r.urlopen('http://web:8123').read().decode())"
        page = workspace.run(f'python3 -c "{fetch}"', timeout=30).output
        interfaces = workspace.run("ls /sys/class/net", timeout=30).output

    assert page.startswith(f"policy kept\n10001\nCapBnd:\t{'0' * 16}\n{interfaces}")
    assert "Read-only file system" in page
    with pytest.raises(SetupFailed, match="PROOFPATCH_ALLOWED_IMAGES"):
        replace(labelled, allowed_images=("redis",)).environment(checkpoint, commit, recipe)


def test_a_service_that_dies_is_reported_without_waiting_for_others(
    labelled, derive, checkpoint, commit
):
    image = derive("proofpatch-runner", 'CMD ["sh", "-c", "echo no licence; sleep $NAP; exit 7"]')
    services = (
        Service("slow", image=image, port=8001, env={"NAP": "100"}),
        Service("broken", image=image, port=8002, env={"NAP": "0"}),
    )
    environment = labelled.environment(checkpoint, commit, Recipe(services=services))
    started = time.monotonic()

    with (
        pytest.raises(SetupFailed, match="broken exited with status 7") as failure,
        labelled.workspace(environment, checkpoint, commit),
    ):
        pass

    assert failure.value.log == "no licence\n"
    assert time.monotonic() - started < 30
    assert running(labelled) == 0


@pytest.mark.parametrize(
    ("services", "message"),
    [
        ([Service("mongo")], "mongo needs an image"),
        ([Service("redis", hosts=("a b",))], "cannot be the host name"),
        ([Service("redis"), Service("redis")], "both use port 6379"),
        ([Service("web", image="proofpatch-runner")], "exposes no port"),
    ],
)
def test_a_service_that_cannot_work_is_refused(sandboxes, checkpoint, commit, services, message):
    with pytest.raises(SetupFailed, match=message):
        sandboxes.environment(checkpoint, commit, Recipe(services=tuple(services)))


def test_services_end_when_our_process_is_killed(labelled, checkpoint, commit):
    command = [sys.executable, "-c", HOLDER, labelled.run, checkpoint.path, commit]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"open\n"
        assert running(labelled) == 2
        holder.kill()
    deadline = time.monotonic() + 30
    while running(labelled):
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_services_count_against_the_limit_on_containers(sandboxes, checkpoint, commit):
    tight = replace(sandboxes, docker=Docker(containers=3))
    environment = tight.environment(checkpoint, commit, Recipe(services=(Service("redis"),)))
    with (
        pytest.raises(SetupFailed, match=r"room for 4 .* PROOFPATCH_CONTAINERS_PER_WORKER"),
        tight.workspace(environment, checkpoint, commit, long_lived=True),
    ):
        pass
