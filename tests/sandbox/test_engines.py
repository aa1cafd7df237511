"""Engines that differ from ours. Each is the real one behind a rule: see support/engines.py."""

import base64
import io
import json
import os
import tarfile
import uuid
from dataclasses import replace
from pathlib import Path

import pytest

from app.doctor.containers import check_containers
from app.settings import load_settings
from sandbox.clone import add_files
from sandbox.engine import Engine
from sandbox.errors import EngineUnfit, SetupFailed
from sandbox.limits import Limits
from sandbox.recipe import Recipe
from sandbox.registries import Registries
from sandbox.runner import LOCAL_BASE, REGISTRY_BASE, build_runner
from sandbox.sandboxes import OWNER_LABEL, Docker
from tests.support.engines import dropping, no_cpu_controller, on_create, podman, refusal, snap
from tests.support.repos import commit_files


def run(sandboxes, checkpoint, command, **changes):
    sandboxes = replace(sandboxes, docker=Docker(), **changes)
    commit = commit_files(checkpoint, {"a": ""})
    environment = sandboxes.environment(checkpoint, commit, Recipe())
    with sandboxes.workspace(environment, checkpoint, commit) as workspace:
        return workspace.run(command, timeout=30).output


def doctor(**settings):
    checks = check_containers(load_settings(setup_host_network=True, **settings))
    return {check.name: check for check in checks}


def test_podman_gets_the_same_sandbox(engine_rule, sandboxes, checkpoint):
    engine_rule(on_create(podman))
    seen = run(sandboxes, checkpoint, "stat -c '%u:%g' /workspace /tmp ~ /run/proofpatch")
    assert seen == "10001:10001\n" * 4
    assert doctor()["isolation"].result == "passed"


def test_podmans_bridge_is_found_so_set_up_stays_off_the_hosts_network(engine_rule, sandboxes):
    def rule(request):
        if "/networks" not in request.path:
            return None
        return 200, [] if "bridge" in request.path else [{"Name": "bridge"}]

    engine_rule(rule)
    assert replace(sandboxes, docker=Docker()).setup_network() == "bridge"


@pytest.mark.parametrize(
    ("rule", "cause", "cure"),
    [
        (snap, "no-new-privileges", "Replace the snap"),
        (no_cpu_controller, "no cpu cgroup", "Delegate=cpu"),
        (dropping("NanoCpus"), "no cpu cgroup", "PROOFPATCH_CONTAINER_CPUS"),
        (dropping("Memory"), "no memory cgroup", "Delegate=cpu memory"),
        (dropping("PidsLimit"), "no pids cgroup", "Delegate=cpu memory pids"),
    ],
)
def test_a_missing_protection_is_named_with_its_cure(
    engine_rule, fresh, checkpoint, rule, cause, cure
):
    engine_rule(on_create(rule))
    with pytest.raises(EngineUnfit, match=f"{cause}.*{cure}"):
        run(fresh, checkpoint, "true", limits=Limits(cpus=0.5))
    isolation = doctor(container_cpus=0.5)["isolation"]
    assert (cause in isolation.detail, cure in isolation.cure) == (True, True)


def test_a_refused_container_is_not_left_behind(engine_rule, fresh, checkpoint):
    engine_rule(on_create(dropping("Memory")))
    with pytest.raises(EngineUnfit):
        run(fresh, checkpoint, "true")
    assert Engine().containers({OWNER_LABEL: fresh.owner}) == {}


def test_a_limit_of_every_cpu_needs_no_controller(engine_rule, sandboxes, checkpoint):
    engine_rule(on_create(lambda config: podman(config) or no_cpu_controller(config)))
    every = Limits(cpus=sandboxes.docker.engine.info["NCPU"])
    assert run(sandboxes, checkpoint, "echo ran", limits=every) == "ran\n"


def test_a_shell_that_cannot_start_is_the_images_fault(engine_rule, fresh, checkpoint):
    foreign = "echo 'exec /bin/sh: exec format error' >&2; exit 255"
    engine_rule(on_create(lambda config: config.update(Cmd=[foreign])))
    with pytest.raises(SetupFailed, match=r"could not start: .*exec format error"):
        run(fresh, checkpoint, "true")


@pytest.fixture
def helpers(tmp_path, monkeypatch):
    """Configures credential helpers, and returns the file where they record each call."""
    calls = tmp_path / "calls"
    scripts = {
        "good": """echo '{"Username": "me", "Secret": "letmein"}'""",
        "failing": "echo 'the keychain is locked'; exit 1",
        "babbling": "echo not json",
    }
    for name, script in scripts.items():
        program = tmp_path / f"docker-credential-{name}"
        program.write_text(f"#!/bin/sh\necho {name} >>{calls}\n{script}\n")
        program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))

    def helpers(**config):
        (tmp_path / "config.json").write_text(json.dumps(config))
        return calls

    return helpers


def registry(sandboxes, name, password=None):
    """Stands in for a registry that holds one image. No pull reaches the engine."""
    pulled = []

    def rule(request):
        if "/images/create" in request.path:
            login = json.loads(base64.urlsafe_b64decode(request.headers["X-Registry-Auth"]))
            if login.get("Password") != password:
                return refusal("pull access denied", 404)
            pulled.append(name)
            return 200, {"status": "Downloaded"}
        if f"/images/{name}/json" in request.path:
            image = {"Id": sandboxes.base_image().id, "RepoTags": [name], "Config": {}}
            return (200, image) if pulled else refusal("No such image", 404)
        return None

    return rule


@pytest.mark.parametrize("helper", ["absent", "failing", "babbling"])
def test_a_broken_helper_stops_only_a_pull_that_needs_it(engine_rule, sandboxes, helpers, helper):
    calls = helpers(credsStore=helper)
    engine_rule(registry(sandboxes, "public:1"))
    assert Engine().pull("public:1").names == ("public:1",)
    assert not calls.exists()

    engine_rule(registry(sandboxes, "private:1", password="letmein"))
    with pytest.raises(SetupFailed, match=r"pull access denied.*credential helper failed"):
        Engine().pull("private:1")


def test_a_private_image_is_pulled_with_its_own_registrys_helper(engine_rule, sandboxes, helpers):
    calls = helpers(credsStore="failing", credHelpers={"registry.invalid": "good"})
    engine_rule(registry(sandboxes, name := "registry.invalid/private:1", password="letmein"))
    assert Engine().pull(name).names == (name,)
    assert calls.read_text() == "good\n"


def test_a_build_runs_no_helper(sandboxes, helpers):
    dockerfile = f"FROM {sandboxes.base_image().id}\nLABEL test={uuid.uuid4().hex}\n"
    calls = helpers(credsStore="failing", credHelpers={"registry.invalid": "absent"})
    with tarfile.open(fileobj=(context := io.BytesIO()), mode="w") as archive:
        add_files(archive, {"Dockerfile": dockerfile.encode()})
    engine, name = Engine(), f"proofpatch-test-{uuid.uuid4().hex}"
    engine.build(context.getvalue(), print, tag=name, network_mode="none", nocache=True)
    assert (engine.remove_image(name), calls.exists()) == (True, False)


def test_the_runners_base_is_pulled_before_the_build(engine_rule, sandboxes, helpers):
    helpers(credsStore="good")
    hub = registry(sandboxes, REGISTRY_BASE, password="letmein")

    def rule(request):
        if f"/images/{LOCAL_BASE}" in request.path:
            return refusal("No such image", 404)
        return (200, {"stream": "Built"}) if "/build" in request.path else hub(request)

    engine_rule(rule)
    build_runner(engine := Engine(), "none", Registries(), print)
    assert engine.image(REGISTRY_BASE)


@pytest.mark.parametrize("entry", [{"auth": "not base64"}, "text"])
def test_a_damaged_client_configuration_is_not_a_missing_engine(helpers, entry):
    helpers(auths={"registry.invalid": entry})
    engine = doctor()["engine"]
    assert ("configuration" in engine.detail, "config.json" in engine.cure) == (True, True)


def test_the_engine_beside_the_server_names_a_kernel_without_br_netfilter(sandboxes, checkpoint):
    script = (Path(__file__).parents[2] / "deploy/with-engine").read_text()
    assert "/proc/sys/net/bridge/" in script
    start = f"""cat >with-engine <<'END'\n{script.replace("/proc/sys/net/bridge/", "/tmp/")}\nEND
    printf '#!/bin/sh\\n' | tee docker >dockerd; chmod +x docker dockerd
    export PATH=$PWD:$PATH PROOFPATCH_DATA_DIR=/tmp
    sh with-engine echo refused || echo stopped
    DOCKERD_FLAGS=--icc=true sh with-engine echo chosen
    touch /tmp/bridge-nf-call-iptables; sh with-engine echo filtered"""
    complaint, *ran = run(sandboxes, checkpoint, start).splitlines()
    assert ("br_netfilter" in complaint, "--icc=true" in complaint) == (True, True)
    assert ran == ["stopped", "chosen", "filtered"]
