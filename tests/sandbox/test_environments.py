import subprocess
import uuid
from dataclasses import replace

import pytest

from sandbox.checkpoint import SYMLINK, File
from sandbox.errors import SetupFailed, TooLarge
from sandbox.limits import Limits
from sandbox.recipe import BUILD_CACHE, Recipe
from sandbox.registries import Registries
from tests.support.repos import commit_files, edit


def test_an_image_is_reused_until_its_inputs_change(fresh, checkpoint):
    recipe = Recipe(setup=("sh ./deps.sh",), manifests=("requirements.txt",))
    files = {"requirements.txt": "a", "deps.sh": "true", "code.py": "1"}

    def image(changes):
        commit = commit_files(checkpoint, {**files, **changes})
        return fresh.environment(checkpoint, commit, recipe).image

    first = image({})
    assert image({"code.py": "2"}) == first
    assert image({"requirements.txt": "b"}) != first
    assert image({"deps.sh": ":"}) != first


def test_the_makefile_is_an_input_of_a_setup_that_runs_make():
    assert "api/Makefile" in Recipe(workdir="api", setup=("make deps",)).inputs
    assert "Makefile" not in Recipe(setup=("npm ci",)).inputs


def test_what_setup_generated_is_carried_over_but_is_no_change(fresh, checkpoint):
    commit = commit_files(checkpoint, {"pkg/code.py": "1\n", "tracked.txt": "ours\n", "out": "0\n"})
    recipe = Recipe(
        setup=(
            "echo v1 > pkg/_version.py; echo rewritten > tracked.txt",
            "mkdir -p node_modules/@s/dep; echo dep > node_modules/@s/dep/index.js",
            "ln -s ../pkg node_modules/own",
        ),
        prepare=("cp pkg/code.py built.txt; cp pkg/code.py out",),
    )
    tree = edit(checkpoint, commit, {"pkg/code.py": "2\n"})
    environment = fresh.environment(checkpoint, commit, recipe)
    with fresh.workspace(environment, checkpoint, commit, tree) as workspace:
        seen = workspace.run(
            "cat pkg/_version.py tracked.txt built.txt node_modules/@s/*/* node_modules/own/c*",
            timeout=30,
        )
        assert seen.output == "v1\nours\n2\ndep\n2\n"
        assert workspace.snapshot() == tree


def test_generated_files_bring_back_no_directory_and_are_never_cut_short(fresh, checkpoint):
    commit = commit_files(checkpoint, {"gone/a": "", "linked/a": "", "kept/gone/a": ""})
    steps = "touch gone/made linked/made kept/gone/made; head -c 20M /dev/zero > big"
    environment = fresh.environment(checkpoint, commit, Recipe(setup=(steps,)))
    changes = {"gone/a": None, "linked/a": None, "linked": File(b"kept", SYMLINK)}
    tree = edit(checkpoint, commit, changes)
    with fresh.workspace(environment, checkpoint, commit, tree) as workspace:
        assert workspace.run("find . -name made", timeout=30).output == "./kept/gone/made\n"

    cramped = replace(fresh, limits=Limits(workspace_mb=16))
    with pytest.raises(TooLarge, match="set-up generates, the repository's files take 20 MB"):
        cramped.environment(checkpoint, commit, environment.recipe)
    with pytest.raises(TooLarge, match="full"), cramped.workspace(environment, checkpoint, commit):
        pass


@pytest.mark.parametrize(
    ("login", "shown"),
    [
        ("user:" + "p@ss" * 3, "user:[redacted]"),
        ("token" * 3 + ":", "[redacted]:"),
        ("token" * 3, "[redacted]"),
        ("user:1234", "[redacted]"),
    ],
)
def test_any_form_of_login_is_redacted_and_nothing_else(login, shown):
    address = f"https://{login}@registry.invalid/"
    log = Registries({"PIP_INDEX_URL": address}).redact(f"{address} sha256:a1234b")
    assert log == f"https://{shown}@registry.invalid/ sha256:a1234b"


def test_a_cargo_registry_passes_through_and_its_token_is_redacted():
    private = {"CARGO_REGISTRIES_OWN_INDEX": "sparse+x", "CARGO_REGISTRIES_OWN_TOKEN": "long-token"}
    publishing = {"CARGO_REGISTRY_TOKEN": "a", "CARGO_REGISTRIES_CRATES_IO_TOKEN": "b"}
    registries = Registries.from_environment(private | publishing)

    assert registries.variables == private
    assert registries.redact("sent long-token") == "sent [redacted]"


def test_each_container_has_its_own_copy_of_the_build_cache(sandboxes, checkpoint):
    fill = f"""cd {BUILD_CACHE}; mkdir a; echo 1 | tee a/own >a/big
    chmod a-w a/big; touch -d @9 a/own"""
    commit = commit_files(checkpoint, {"a": ""})
    environment = sandboxes.environment(checkpoint, commit, Recipe(setup=(fill,)))
    use = f"cd {BUILD_CACHE}/a; stat -c %Y own; cat *; echo 2 | tee own new big 2>&1 >/dev/null"
    for _ in range(2):
        with sandboxes.workspace(environment, checkpoint, commit) as workspace:
            *seen, refusal = workspace.run(use, timeout=30).output.splitlines()
        assert (seen, refusal.startswith("tee: big: ")) == (["9", "1", "1"], True)


def test_registry_credentials_reach_setup_and_nothing_else(fresh, checkpoint):
    password = uuid.uuid4().hex
    registries = Registries({"PIP_INDEX_URL": f"https://user:{password}@registry.invalid/"})
    lent = replace(fresh, registries=registries)
    commit = commit_files(checkpoint, {"a": ""})

    with pytest.raises(SetupFailed, match="exited with status 4") as failure:
        lent.environment(checkpoint, commit, Recipe(setup=("echo $PIP_INDEX_URL; exit 4",)))
    assert failure.value.log == "https://user:[redacted]@registry.invalid/\n"

    recording = Recipe(
        setup=(
            "echo $PIP_INDEX_URL | tee ~/.receipt > made; mkdir ~/.cache",
            r"printf '\0%s' $PIP_INDEX_URL > ~/.cache/binary",
            "echo ${PIP_INDEX_URL##*:} | cut -d@ -f1 > ~/.cache/password",
        )
    )
    environment = lent.environment(checkpoint, commit, recording)
    assert password.encode() not in subprocess.check_output(
        ["docker", "inspect", environment.image]
    )
    with lent.workspace(environment, checkpoint, commit) as workspace:
        assert password not in workspace.run("env", timeout=30).output
        recorded = workspace.run("cat ~/.receipt made; ls ~/.cache", timeout=30)
        assert recorded.output == "https://registry.invalid/\n" * 2


def test_an_image_without_git_is_refused_by_name(fresh, checkpoint, derive):
    name = derive(fresh.base_image().id, "RUN rm /usr/bin/git")
    with pytest.raises(SetupFailed, match=f"The image {name} lacks git"):
        fresh.environment(checkpoint, commit_files(checkpoint, {"a": ""}), Recipe(image=name))


def test_regenerating_keeps_only_the_named_files(fresh, checkpoint):
    commit = commit_files(checkpoint, {"lock": "old\n", "code": "1\n"})
    recipe = Recipe(setup=("echo new > lock; echo 2 > code",))
    tree = fresh.regenerate(checkpoint, commit, recipe, checkpoint.tree_of(commit), ["lock"])
    assert tree == edit(checkpoint, commit, {"lock": "new\n"})


def test_home_node_modules_and_git_work_as_on_a_developers_machine(fresh, checkpoint):
    first = commit_files(checkpoint, {"a": ""})
    commit = checkpoint.commit(checkpoint.tree_of(first), [first], "Second")
    steps = """set -e; git rev-list --count HEAD > count
    mkdir -p ~/.cache/tool/browser ~/.config/tool node_modules/dep $PIP_CACHE_DIR
    echo kept > ~/.config/tool/rc; head -c 9M /dev/zero > ~/.cache/tool/browser/bin
    head -c 5M /dev/zero > node_modules/dep/big"""
    environment = fresh.environment(checkpoint, commit, Recipe(setup=(steps,)))
    with fresh.workspace(environment, checkpoint, commit) as workspace:
        seen = workspace.run(
            """set -e; echo more >> ~/.config/tool/rc; touch ~/.cache/tool/lock node_modules/dep/new
            cat count ~/.config/tool/rc; ls ~/.cache ~/.cache/tool/browser/bin -d | wc -l
            test -L ~/.cache/tool/browser; cd /tmp; git init -q; git commit -qm x --allow-empty
            git config user.name Own; git commit -qm y --allow-empty; git log --format=%an""",
            timeout=30,
        )
        assert seen.output == "2\nkept\nmore\n2\nOwn\nProofpatch\n"
        assert workspace.snapshot() == checkpoint.tree_of(commit)

    cramped = replace(fresh, limits=Limits(workspace_mb=16))
    with cramped.workspace(environment, checkpoint, commit) as workspace:
        linked = "test -L node_modules/dep && test -s node_modules/dep/big"
        assert workspace.run(linked, timeout=30).exit_code == 0
