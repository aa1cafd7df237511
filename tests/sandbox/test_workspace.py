import os
import threading
import time
import uuid
from dataclasses import replace

import pytest

from sandbox.checkpoint import EXECUTABLE, SYMLINK, File
from sandbox.errors import Cancelled, EngineUnavailable, SandboxError, TooLarge
from sandbox.limits import Limits
from sandbox.recipe import Recipe
from sandbox.sandboxes import RUN_LABEL, Docker
from tests.support.repos import commit_files, edit

FILES = {
    "a.txt": "a\n",
    "dos.txt": "one\r\ntwo\r\n",
    "dir/b.txt": "b\n",
    "build/keep.py": "x = 1\n",
    ".gitignore": "*.log\n",
    ".gitattributes": "* text=auto eol=lf\ndir export-ignore\n",
}


@pytest.fixture
def commit(checkpoint):
    return commit_files(checkpoint, FILES)


@pytest.fixture
def opened(sandboxes, checkpoint, commit):
    def open_workspace(**changes):
        environment = sandboxes.environment(checkpoint, commit, Recipe())
        return replace(sandboxes, **changes).workspace(environment, checkpoint, commit)

    return open_workspace


@pytest.fixture
def workspace(opened):
    with opened() as workspace:
        yield workspace


def sh(workspace, command, timeout=30, **options):
    return workspace.run(command, timeout=timeout, **options)


def test_a_container_has_no_network_no_secrets_and_no_capabilities(opened, monkeypatch):
    secret = uuid.uuid4().hex
    monkeypatch.setenv("OPENAI_API_KEY", secret)
    with opened() as workspace:
        status = sh(workspace, "cat /proc/self/status").output
        assert "CapEff:\t0000000000000000" in status
        assert "CapBnd:\t0000000000000000" in status
        assert "NoNewPrivs:\t1" in status
        assert sh(workspace, "id -un").output == "sandbox\n"
        assert sh(workspace, "ls /sys/class/net").output == "lo\n"
        assert "Read-only file system" in sh(workspace, "touch /var/tmp/x").output
        assert secret not in sh(workspace, "env; cat /proc/1/environ").output


def test_localhost_has_an_ipv6_address_if_the_kernel_has_ipv6(workspace):
    has_ipv6 = sh(workspace, "test -d /proc/sys/net/ipv6").exit_code == 0
    bind = "import socket; socket.socket(socket.AF_INET6).bind(('::1', 0))"
    assert (sh(workspace, f'python3 -c "{bind}"').exit_code == 0) == has_ipv6


def test_a_container_starts_though_ipv6_cannot_be_switched_on(opened, monkeypatch):
    monkeypatch.setattr(
        "sandbox.engine_options._IPV6_LOOPBACK", {"net.ipv6.conf.absent.disable_ipv6": "0"}
    )
    docker, run = Docker(), uuid.uuid4().hex
    with opened(docker=docker, run=run) as workspace:
        assert workspace.read("a.txt") == b"a\n"
        assert len(docker.engine.containers({RUN_LABEL: run})) == 1


def test_the_workspace_is_a_clean_clone_with_exact_bytes(workspace, commit):
    assert sh(workspace, "git status --porcelain; git rev-parse HEAD").output == f"{commit}\n"
    assert workspace.read("dos.txt") == b"one\r\ntwo\r\n"
    assert workspace.read("dir/b.txt") == b"b\n"
    assert workspace.read("dir") is None


def test_a_snapshot_keeps_every_kind_of_change(workspace, checkpoint, commit):
    sh(
        workspace,
        r"""printf '\0\377' > 'blob é.bin'; echo x > run.sh; chmod +x run.sh; ln -s a.txt link
        ln run.sh hard; mv dir/b.txt moved.txt; rmdir dir; echo file > dir; rm dos.txt
        echo y > build/new.py; echo kept > forced.log; git add -f forced.log; echo x > ./-flag
        echo x > 'back\nslash'; rm a.txt; mkdir a.txt; echo x > a.txt/x""",
    )
    expected = {
        "blob é.bin": b"\0\xff",
        "run.sh": File(b"x\n", EXECUTABLE),
        "hard": File(b"x\n", EXECUTABLE),
        "link": File(b"a.txt", SYMLINK),
        "dir/b.txt": None,
        "dir": "file\n",
        "moved.txt": "b\n",
        "dos.txt": None,
        "build/new.py": "y\n",
        "forced.log": "kept\n",
        "-flag": "x\n",
        "back\\nslash": "x\n",
        "a.txt": None,
        "a.txt/x": "x\n",
    }
    assert workspace.snapshot() == edit(checkpoint, commit, expected)


def test_caches_and_build_output_stay_out_of_a_snapshot(workspace, checkpoint, commit):
    sh(
        workspace,
        """mkdir -p __pycache__ dist node_modules/x a.egg-info; git init -q nested
        touch __pycache__/a.pyc dist/a.js node_modules/x/i.js a.egg-info/P .coverage out.log a.o
        mkfifo pipe; git add -f dist __pycache__""",
    )
    assert workspace.snapshot() == checkpoint.tree_of(commit)


@pytest.mark.parametrize(
    "meddling", ["git commit -qam x", "rm -rf .git", "git stash -q; echo n >a.txt"]
)
def test_a_snapshot_does_not_depend_on_the_clones_git(workspace, checkpoint, commit, meddling):
    sh(workspace, f"echo n > a.txt; {meddling}")
    assert workspace.snapshot() == edit(checkpoint, commit, {"a.txt": "n\n"})


def test_a_directory_replaced_by_a_symlink_is_not_read_through(workspace, checkpoint, commit):
    sh(workspace, "rm -r dir; echo outside > /tmp/b.txt; ln -s /tmp dir")
    expected = {"dir/b.txt": None, "dir": File(b"/tmp", SYMLINK)}
    assert workspace.snapshot() == edit(checkpoint, commit, expected)


def test_loading_a_tree_leaves_nothing_of_the_last_one(workspace, checkpoint, commit):
    sh(workspace, "mkdir locked; touch locked/x .hidden; chmod 0 locked")
    tree = edit(checkpoint, commit, {"a.txt": "changed\n"})
    workspace.load(tree)
    assert sh(workspace, "git diff HEAD --name-only; git ls-files -o").output == "a.txt\n"
    assert workspace.snapshot() == tree


def test_an_unreadable_file_is_named_and_not_taken_for_deleted(workspace, checkpoint, commit):
    sh(workspace, "echo n > a.txt; chmod 0 a.txt dir")
    with pytest.raises(SandboxError, match=r"(?s)a\.txt.*denied.*dir/b\.txt.*denied"):
        workspace.snapshot()
    sh(workspace, "chmod 644 a.txt; chmod 755 dir")
    assert workspace.snapshot() == edit(checkpoint, commit, {"a.txt": "n\n"})


def test_an_oversized_change_is_refused(workspace):
    sh(workspace, "truncate -s 60M big")
    with pytest.raises(TooLarge, match="50 MB"):
        workspace.snapshot()


@pytest.mark.parametrize(
    ("command", "exit_code", "output"),
    [
        ("cat; echo done", 0, "done\n"),
        ("echo out; echo err >/dev/stderr; exit 7", 7, "out\nerr\n"),
        ("setsid sleep 500 & echo started", 0, "started\n"),
        ("printf 'a\\0\\377'", 0, "a\ufffd\ufffd"),
        ("kill -INT 1; kill -9 1; echo alive", 0, "alive\n"),
        ("cat <<'E'\nit's $HOME\nE", 0, "it's $HOME\n"),
        pytest.param(f"echo {'x' * 200_000} | wc -c", 0, "200001\n", id="long"),
    ],
)
def test_no_command_upsets_the_next(workspace, command, exit_code, output):
    result = sh(workspace, command)
    assert (result.exit_code, result.output) == (exit_code, output)
    assert sh(workspace, "cat /proc/[0-9]*/comm | grep -c sleep").output == "0\n"


def test_a_given_path_adds_to_the_images(workspace):
    sh(workspace, "mkdir bin; echo 'echo ours' > bin/tool; chmod +x bin/tool")
    env = {"PATH": "/workspace/bin:$PATH", "limit": "5"}
    assert sh(workspace, "tool | cat", env=env).output == "ours\n"


def test_files_and_input_cross_unchanged(workspace):
    data = os.urandom(3_000_000)
    workspace.write("new/data", data)
    assert workspace.read("new/data") == data
    assert sh(workspace, "cmp - new/data", stdin=data).exit_code == 0
    with pytest.raises(TooLarge):
        workspace.read("new/data", limit=1000)


def test_long_output_keeps_its_head_and_tail(workspace):
    result = sh(workspace, "seq 100000", max_output=12)
    assert result.output == "1\n2\n3\n\n[... 588,883 bytes left out ...]\n00000\n"


@pytest.mark.parametrize(
    ("command", "timeout", "cause"),
    [
        ("sleep 60", 0.3, "timeout"),
        ("python3 -c 'x = b\"x\" * 10**9'", 60, "memory"),
        ("while :; do sleep 60 & done", 60, "processes"),
        ("cat /dev/zero > big", 60, "disk"),
        ("yes", 100, "output"),
    ],
)
def test_a_limit_ends_the_command_and_is_named(opened, command, timeout, cause):
    with opened(limits=Limits(memory_mb=256, processes=64, workspace_mb=32)) as workspace:
        result = sh(workspace, command, timeout)
        assert result.cause == cause
        assert result.seconds < 60
        assert sh(workspace, "rm -f big; exit 1").cause is None


def test_cancelling_stops_the_command_and_removes_the_container(opened, sandboxes):
    cancelled, run = threading.Event(), uuid.uuid4().hex
    with pytest.raises(Cancelled), opened(cancelled=cancelled, run=run) as workspace:
        assert len(sandboxes.docker.engine.containers({RUN_LABEL: run})) == 1
        threading.Timer(0.2, cancelled.set).start()
        started = time.monotonic()
        sh(workspace, "sleep 100", timeout=100)
    assert time.monotonic() - started < 20
    assert sandboxes.docker.engine.containers({RUN_LABEL: run}) == {}


def test_a_container_stopped_from_outside_is_an_outage(opened, sandboxes):
    engine, run = sandboxes.docker.engine, uuid.uuid4().hex
    with opened(run=run) as workspace:
        [container] = engine.containers({RUN_LABEL: run})
        threading.Timer(0.2, engine.remove, [container]).start()
        with pytest.raises(EngineUnavailable):
            sh(workspace, "sleep 100", timeout=100)


def test_line_endings_follow_the_attributes_both_ways(sandboxes, checkpoint):
    rules = "* text=auto\n*.eml text eol=crlf\n*.bin -text\n"
    files = {".gitattributes": rules, "a.eml": "a\n", "old.eml": "x\r\ny\n", "dos.txt": "d\r\n"}
    commit = commit_files(checkpoint, files)
    environment = sandboxes.environment(checkpoint, commit, Recipe())
    with sandboxes.workspace(environment, checkpoint, commit) as workspace:
        assert workspace.read("a.eml") == b"a\r\n"
        workspace.run(
            r"touch old.eml; printf 'b\r\n' | tee -a a.eml dos.txt new.txt new.bin", timeout=10
        )
        tree = workspace.snapshot()

    stored = {"a.eml": "a\nb\n", "dos.txt": "d\r\nb\r\n", "new.txt": "b\n", "new.bin": "b\r\n"}
    assert tree == edit(checkpoint, commit, stored)
