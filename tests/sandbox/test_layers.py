from dataclasses import replace

import pytest

from sandbox.errors import SetupFailed
from sandbox.layers.layer import Layer
from sandbox.layers.programs import read_versions, satisfies, specs_for
from sandbox.recipe import Recipe, Runtime
from sandbox.registries import Registries
from tests.support.repos import commit_files

NEWER = (Runtime("python", ("3.12",)), Runtime("node", ("24",)))
EXTENSION = """#include <Python.h>
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast"};
PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&module); }
"""
COMPILE = """import os, sysconfig
flags = f"{sysconfig.get_config_var('LDSHARED')} -I{sysconfig.get_path('include')}"
raise SystemExit(os.system(f"{flags} -fPIC fast.c -o fast.so") != 0)
"""
HAS_HEADERS = 'test -f "$npm_config_nodedir/include/node/node.h"'


@pytest.fixture
def commit(checkpoint):
    return commit_files(checkpoint, {"fast.c": EXTENSION, "compile.py": COMPILE})


def output_of(sandboxes, environment, checkpoint, commit, command):
    with sandboxes.workspace(environment, checkpoint, commit) as workspace:
        result = workspace.run(f"set -e; {command}", timeout=60)
    assert result.exit_code == 0, result.output
    return result.output.split()


def test_chosen_runtimes_serve_setup_and_workspaces(sandboxes, fresh, checkpoint, commit):
    # Built outside `fresh`, so that the layer stays for other tests.
    sandboxes.environment(checkpoint, commit, Recipe(runtimes=NEWER))
    said = []
    venv = 'uv venv --python "$(command -v python3)" $VIRTUAL_ENV'
    recipe = Recipe(runtimes=NEWER[::-1], setup=(venv, "python compile.py", HAS_HEADERS))

    environment = replace(fresh, progress=said.append).environment(checkpoint, commit, recipe)

    assert not [line for line in said if "conda-forge" in line], "another repository shares it"
    python, node = environment.versions["python"], environment.versions["node"]
    assert satisfies(python, "3.12")
    assert satisfies(node, "24")
    assert fresh.environment(checkpoint, commit, recipe) == environment
    command = "python3 -c 'import fast, ssl'; python3 -V; node -v; which npx openssl"
    assert output_of(fresh, environment, checkpoint, commit, command) == [
        *("Python", python, f"v{node}"),
        *("/opt/runtimes/bin/npx", "/usr/bin/openssl"),
    ]


def test_the_image_serves_a_version_that_it_has(fresh, checkpoint, commit):
    plain = fresh.environment(checkpoint, commit, Recipe(setup=(HAS_HEADERS,)))
    assert set(plain.versions) == {"python", "node"}

    wanted = Runtime("python", ("2.99", plain.versions["python"].rpartition(".")[0], "3.12"))
    environment = fresh.environment(checkpoint, commit, Recipe(runtimes=(wanted,)))

    assert environment.versions == plain.versions
    output_of(fresh, environment, checkpoint, commit, "test ! -e /opt/runtimes")
    layer = f"proofpatch-env:layer-{Layer((wanted,)).key(fresh.base_image().id)}"
    for name in (layer, fresh.docker.engine.image(layer).id):
        with pytest.raises(SetupFailed, match="no policy may start from it"):
            fresh.base_image(name)


def test_a_runtime_that_cannot_be_had_is_named(fresh, checkpoint, commit):
    recipe = Recipe(runtimes=(Runtime("node", ("lts/*",)),))
    with pytest.raises(SetupFailed, match=r"conda-forge has no node lts/\*"):
        fresh.environment(checkpoint, commit, recipe)


def test_a_mirror_that_is_down_is_no_reason_for_a_second_choice(fresh, checkpoint, commit):
    mirror = {"CONDA_CHANNEL_ALIAS": "file:///no/such/mirror"}
    found = Registries.from_environment(mirror).variables
    registries = replace(fresh.registries, variables={**fresh.registries.variables, **found})
    recipe = Recipe(runtimes=(Runtime("node", ("24", "")),))
    with pytest.raises(SetupFailed, match="node 24 could not be installed") as failure:
        replace(fresh, registries=registries).environment(checkpoint, commit, recipe)
    assert "no/such/mirror" in failure.value.log


def test_system_packages_must_install_and_optional_ones_may(fresh, checkpoint, commit):
    recipe = Recipe(system_packages=("tree",), optional_packages=("ubuntu-only", "$X", "ed"))
    environment = fresh.environment(checkpoint, commit, recipe)
    found = output_of(fresh, environment, checkpoint, commit, "command -v tree; command -v ed")
    assert found == ["/usr/bin/tree", "/usr/bin/ed"]

    with pytest.raises(SetupFailed, match=r"could not be installed: ubuntu-only\.$"):
        fresh.environment(checkpoint, commit, Recipe(system_packages=("tree", "ubuntu-only")))


def test_an_image_that_cannot_install_says_what_it_lacks(fresh, derive, checkpoint, commit):
    image = derive("proofpatch-runner", "RUN rm /usr/bin/apt-get /usr/bin/python3")
    with pytest.raises(SetupFailed, match="no apt-get to install tree"):
        fresh.environment(checkpoint, commit, Recipe(image, system_packages=("tree",)))
    with pytest.raises(SetupFailed, match=r"node 24 .* an image with Python"):
        fresh.environment(checkpoint, commit, Recipe(image, runtimes=NEWER))


@pytest.mark.parametrize(
    ("line", "version"),
    [
        ("python: Python 3.14.0rc1", "3.14.0rc1"),
        ("go: go version go1.23.4 linux/amd64", "1.23.4"),
        ('java: openjdk version "1.8.0_412" OpenJDK', "8.0"),
        ('java: openjdk version "21" 2023-09-19', "21"),
        ('java: openjdk version "21.0.2-internal" 2024-01-16', "21.0.2"),
        ("redis: Redis server v=7.2.4 sha=0", "7.2.4"),
    ],
)
def test_versions_are_read_from_what_programs_say(line, version):
    assert list(read_versions(line).values()) == [version]


def test_a_version_is_matched_by_whole_parts_and_cannot_name_a_channel():
    assert not satisfies("3.11.2", "3.1")
    assert specs_for("node", "24") == ["nodejs 24.*"]
    assert specs_for("node", "24[channel=other]") is None
