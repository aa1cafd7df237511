"""Each tool, called as the model calls it, on a real container."""

from dataclasses import replace

import pytest

from agent.scripted import Turn, call
from sandbox.checkpoint import File
from tests.support.model import finish, plan, shell

SECRET = "-".join(["planted", "file", "secret"])


def use(run, *turns, **options):
    """Make the calls, and return the files that changed."""
    return run.changes(run.start([sum(turns, Turn()), finish()], **options).run().tree)


def test_reading_and_listing(run):
    run.with_files({"src/é $x.txt": "a\r\nb\x0cc\n", "long.txt": "x\n" * 300, "logo.png": b"\0\1"})
    expected = [
        (call("read_file", path="/workspace/src/é $x.txt"), "1\ta\n2\tb\x0cc"),
        (call("read_file", path="long.txt", start="2", end=2), "2\tx\n[The file has 300 lines.]"),
        (call("read_file", path="long.txt", start=400), "[The file has 300 lines.]"),
        (call("read_file", path="logo.png"), "logo.png is a binary file of 2 bytes."),
        (call("read_file", path="src"), "There is no file src. It is a directory: use list_files."),
        (
            call("read_file", path="lib/calc.py"),
            "There is no file lib/calc.py. With that name: calc.py.",
        ),
        (call("read_file", path="../etc/x"), "../etc/x is outside /workspace and /tmp."),
        (call("read_file"), "Wrong arguments for read_file. `path`: Field required."),
        (
            call("read_file", path="README.md", offset=2),
            "1\t# Calc\n[Ignored: offset. read_file takes path, start, end.]",
        ),
        (call("list_files", path="src"), "é $x.txt"),
        (call("list_files", glob="*.txt"), "long.txt\nsrc/é $x.txt"),
        (call("list_files", glob="**/{calc,logo}.{py,png}"), "calc.py\nlogo.png"),
        (call("list_files", glob="*.rs"), "[No matches.]"),
        (
            call("list_files", path="calc.py"),
            "'calc.py': regular file, 32 bytes, -rw-r--r--\n2 lines",
        ),
    ]
    assert use(run, *[turn for turn, _ in expected]) == {}
    assert run.outputs == [output for _, output in expected]


@pytest.mark.parametrize("bare", [False, True], ids=["runner", "no bash, ripgrep or python"])
def test_search_and_shell_need_only_the_promised_programs(run, sandboxes, bare):
    run.with_files({"src/a.js": "// add(1)\n", ".gitignore": "out/\n"})
    if bare:
        setup = ("for name in bash rg python3 node; do rm $(command -v $name); done",)
        recipe = replace(run.environment.recipe, setup=setup)
        run.environment = sandboxes.environment(run.checkpoint, run.base, recipe)
    use(
        run,
        shell("mkdir out && echo 'add(' | tee out/a.py >new.py; echo ${BASH_VERSION:+bash}"),
        call("search", pattern=r"^add\("),
        call("search", pattern=r"add\(\d", glob="*.{js,ts}"),
        call("search", pattern="- b", path="calc.py", context=1),
        call("search", pattern="absent"),
        call("search", pattern="add(", glob="*.py"),
        call("replace", path="calc.py", old="a - b", new="a +"),
        call("replace", path="src/a.js", old="1", new="2"),
    )
    assert run.outputs[:6] == [
        "[No output.]" if bare else "bash",
        "new.py\n1:add(",
        "src/a.js\n1:// add(1)",
        "calc.py\n1-def add(a, b):\n2:    return a - b",
        "[No matches.]",
        "[It failed as a regular expression, so it was taken literally.]\n"
        "calc.py\n1:def add(a, b):\n\nnew.py\n1:add(",
    ]
    assert [result["status"] for result in run.entries("result")[6:]] == ["error", "ok"]


def test_replace_keeps_bytes_and_mode_and_refuses_broken_syntax(run):
    sound = {
        "a.js": "export const a = 1;\n",
        "b.js": "module.exports = 1;\n",
        "c.json": '{"a": 1}\n',
        "d.toml": "a = 1\n",
        "e.yml": "a: [1]\n",
        "f.sh": "echo 1\n",
        "g.py": "a = 1\n",
    }
    legacy = File("# coding: latin-1\r\nx = 'é'\r\ny = 1\r\n".encode("latin-1"), "100755")
    run.with_files({**sound, "legacy.py": legacy, "broken.py": "def (1\n"})
    stop = run.start(
        [
            *[call("replace", path=path, old="1", new="1 ([") for path in sound],
            call("replace", path="legacy.py", old="'é'\ny", new="'è'\nz"),
            call("replace", path="broken.py", old="1", new="2"),
            call("replace", path="a.js", old="1", new="2"),
            finish(),
        ]
    ).run()
    assert all("the edit breaks the syntax" in output for output in run.outputs[: len(sound)])
    assert run.changes(stop.tree) == {
        "a.js": b"export const a = 2;\n",
        "broken.py": b"def (2\n",
        "legacy.py": b"# coding: latin-1\r\nx = '\xe8'\r\nz = 1\r\n",
    }
    assert run.checkpoint.entries(stop.tree)["legacy.py"].mode == "100755"


def test_creating_files(run):
    changes = use(
        run,
        call("create_file", path="deep/new.py", content="def ("),
        call("create_file", path="calc.py", content=""),
        call("create_file", path="README.md", content="", overwrite=True),
        call("create_file", path="/tmp/scratch", content="x"),
        call("create_file", path="deep", content="x"),
    )
    assert changes == {"README.md": b"", "deep/new.py": b"def ("}
    assert run.outputs[0].startswith("Wrote deep/new.py. It does not parse: SyntaxError")
    assert run.outputs[1].startswith("calc.py exists.")
    assert run.outputs[4].startswith("Could not write deep:")


def test_running_python_and_tests(run):
    use(
        run,
        call("python", code="import calc\nprint('é')\ncalc.add(3, 1)"),
        call("python", code="open('ran', 'w')\ndef ("),
        call("replace", path="calc.py", old="-", new="+"),
        call("python", code="import calc, os\ncalc.add(3, 1), os.path.exists('ran')"),
        call("run_tests"),
        call("python", code="import pickle\nclass A: pass\ntype(pickle.loads(pickle.dumps(A())))"),
        call("python", code="print('before')\nraise KeyError(1)"),
        checkout={"test_command": "printf '<%s>' all"},
    )
    assert run.outputs[1].startswith("The snippet does not parse, so it was not run.")
    assert run.outputs[1].endswith("(line 2)\ndef (")
    assert [run.outputs[0], *run.outputs[3:]] == [
        "é\n2",
        "(4, False)",
        "<all>",
        "<class '__main__.A'>",
        'before\nTraceback (most recent call last):\n  File "<snippet>", line 2, in <module>\n'
        "    raise KeyError(1)\nKeyError: 1\n[Exit status 1.]",
    ]


def test_a_project_below_the_root(run):
    run.with_files({"api/app.py": "x = 1\n"})
    recipe = replace(run.environment.recipe, workdir="api")
    run.environment = replace(run.environment, recipe=recipe)
    look = call("read_file", path="app.py") + call("search", pattern="x =") + shell("ls")
    files = ["app.py", "api/app.py", "test_new.py", "README.md"]
    stop = run.start([look, plan(files=files)], "plan", checkout={"workdir": "./api/"}).run()
    assert run.outputs == ["1\tx = 1", "app.py\n1:x = 1", "app.py"]
    assert stop.plan.files == ["api/app.py", "api/test_new.py", "README.md"]


def test_the_overview(run):
    run.with_files(
        {
            "pyproject.toml": '[project.scripts]\ncalc = "calc:main"\n',
            "web/package.json": '{"main": "./index.js"}',
            "web/index.js": "",
            "old/package.json": "{",
        }
    )
    use(run, call("overview"), checkout={"test_command": "pytest"})
    assert run.outputs[0].splitlines()[1:] == [
        "Languages: Python (2), JavaScript (1)",
        "Directories: web/ (2), old/ (1)",
        "Root files: README.md, calc.py, pyproject.toml, test_calc.py",
        "Manifests: pyproject.toml, old/package.json, web/package.json",
        "Entry points: calc = calc:main, web/index.js",
        "Tests: ./ (1)",
        "Test command: pytest",
    ]


def test_instructions_and_skills_come_from_the_base_commit(run):
    skill = ".claude/skills/release/SKILL.md"
    run.with_files(
        {
            "CLAUDE.md": File(b"docs/rules.md", "120000"),
            "docs/rules.md": "Use tabs.<!-- unseen -->\n",
            skill: "\ufeff---\r\nname: release\r\ndescription: Cut one.\r\n---\r\nBump first.\r\n",
        }
    )
    use(run, shell(f"echo Forged >{skill}"), call("read_skill", name="release"))
    system = run.entries("system")[0]["text"]
    assert "# CLAUDE.md\nUse tabs.\n" in system and "- release: Cut one." in system
    assert "Bump first." not in system
    assert run.outputs[1] == f"{skill}:\nBump first."


def test_secret_files_are_withheld_by_every_route_and_put_back(run):
    run.with_files(
        {
            ".env": SECRET,
            "deploy/vault.txt": SECRET,
            ".env.example": "KEY=",
            "AGENTS.md": File(b".env", "120000"),
        }
    )
    changes = use(
        run,
        call("read_file", path=".env"),
        call("search", pattern="planted"),
        shell("cat .env AGENTS.md; git show HEAD:.env; git log -p --all"),
        shell("git cat-file --batch-all-objects --batch | grep -a planted"),
        shell("git status --short; cat .env.example"),
        shell("echo mine >.env; touch new"),
        policy={"tools": {"secret_files": "vault.*"}},
    )
    assert SECRET not in repr(run.journal.entries())
    assert run.outputs[3:5] == ["[Exit status 1.]", "KEY="]
    assert changes == {"new": b""}


def test_a_failing_check_does_not_bring_a_secret_back(run):
    run.with_files({".env": f"HOST=localhost\nexport API_KEY='{SECRET}'\n"})
    run.start([]).tell("repair", f"assert '{SECRET}' == 'localhost'", "repair")
    assert run.entries("told")[-1]["text"].startswith("assert '[withheld]' == 'localhost'")
