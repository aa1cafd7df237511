import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from app.cli import main
from app.local import terminal
from app.local.exits import CommandError, Result, status_of
from app.local.interrupts import interruptible
from sandbox.errors import EngineUnavailable

PROGRAM = Path(sys.executable).with_name("proofpatch")


@pytest.fixture
def command(monkeypatch, proofpatch):
    """Run a function of the test's own as a command, with --json."""

    def command(body):
        cli = main.build()
        cli.command(
            "try", context_settings={"ignore_unknown_options": True, "allow_extra_args": True}
        )(body)
        monkeypatch.setattr(main, "build", lambda: cli)
        return proofpatch("try", "--json")

    return command


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", PROGRAM, "--help"], capture_output=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert b"verify" in done.stdout
    assert not imported & {"litellm", "docker", "sqlalchemy", "githubkit", "rich", "jinja2", "yaml"}


def test_version(proofpatch):
    status, out, _ = proofpatch("--version")
    assert (status, out.split()[0]) == (0, "proofpatch")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["verify", "--patsh", "x"], "--patch"),
        (["verfy"], "No such command"),
        (["verify"], "Give either --patch FILE or --base REV."),
        (["verify", "--patch", "x", "--base", "y"], "Give either"),
        (["evidence", "check", "x"], "--key"),
    ],
)
def test_wrong_usage_is_status_1_and_still_json(proofpatch, arguments, message):
    ran = proofpatch(*arguments, "--json")
    assert (ran.status, ran.json["outcome"]) == (1, "error")
    assert message in ran.json["error"]
    assert proofpatch(*arguments)[:2] == (1, "")


def test_no_command_lists_them(proofpatch):
    status, _, err = proofpatch()
    assert (status, "Commands:" in err) == (1, True)


def test_only_the_result_reaches_stdout(command):
    def noisy():
        print("a library's chatter")
        return Result({"outcome": "blocked"}, status_of("blocked"))

    ran = command(noisy)
    assert (ran.status, ran.json, ran.err) == (2, {"outcome": "blocked"}, "a library's chatter\n")


@pytest.mark.parametrize(
    ("error", "message", "traceback"),
    [
        (CommandError("No."), "No.", False),
        (EngineUnavailable("Docker is down."), "Docker is down.", False),
        (PermissionError(13, "Permission denied", "cache"), "cache: Permission denied.", False),
        (KeyError("x"), "Proofpatch itself failed, which is a bug: KeyError: 'x'", True),
    ],
)
def test_errors(command, error, message, traceback):
    def fail():
        raise error

    ran = command(fail)
    assert (ran.status, ran.json) == (1, {"outcome": "error", "error": message})
    assert ("Traceback" in ran.err) == traceback


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cancels_and_unwinds(command, number):
    cancelled, seen = threading.Event(), []

    def wait():
        with interruptible(cancelled):
            try:
                os.kill(os.getpid(), number)
                threading.Event().wait(10)
            finally:
                seen.append(cancelled.is_set())

    ran = command(wait)
    assert (ran.status, ran.json["outcome"], seen) == (130, "cancelled", [True])


def test_the_installed_program(tmp_path):
    done = subprocess.run(
        [PROGRAM, "verify", "--base", "main", "--json"],
        cwd=tmp_path,
        capture_output=True,
        check=False,
    )
    assert done.returncode == 1
    assert json.loads(done.stdout)["error"] == f"{tmp_path} is not in a git repository."


def test_nothing_printed_can_drive_the_terminal(capsys):
    hostile = "a\x1b[2J\x1b]0;title\x07\x9b\r\u202e[red]b"
    terminal.say(hostile)
    terminal.print_markdown(f"{hostile} &#x202e;\n\n```\n{hostile}\n```")
    terminal.print_diff(f"+{hostile}\n".encode())
    out, err = capsys.readouterr()
    assert not set("\x1b\x07\x9b\r\u202e") & set(out + err)
    assert out.endswith("+a\\x1b[2J\\x1b]0;title\\x07\\x9b\\r\\u202e[red]b\n")
