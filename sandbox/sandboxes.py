"""The entry point: builds and caches environment images, and starts workspaces from them."""

import json
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING

from sandbox.attributes import commit_as_git_would
from sandbox.checkpoint import Checkpoint, File
from sandbox.clone import measure_clone, send_clone
from sandbox.content import content_of
from sandbox.errors import SetupFailed
from sandbox.images import (
    ENVIRONMENT_LABEL,
    ENVIRONMENTS,
    GENERATED_LABEL,
    VERSIONS_LABEL,
    Image,
    check_name,
    check_origin,
)
from sandbox.install import check_image, forget_logins, freeze, install
from sandbox.layers.layer import Layer
from sandbox.layers.programs import read_versions, version_script
from sandbox.layers.steps import Steps
from sandbox.limits import Limits
from sandbox.profile import for_service, for_setup, hardened
from sandbox.recipe import Environment, Member, Recipe, Service
from sandbox.registries import Registries
from sandbox.runner import RUNNER, build_runner, current_runner, is_runner
from sandbox.services.group import starting
from sandbox.services.members import check_ports, client_env, member_for
from sandbox.services.named import layer_for
from sandbox.shared import Docker as Docker
from sandbox.shell import Shell
from sandbox.workspace import Workspace

if TYPE_CHECKING:
    from sandbox.engine import Container

OWNER_LABEL = "dev.proofpatch.owner"
RUN_LABEL = "dev.proofpatch.run"
_LOCAL = "local"

# Raise this when the checkout or freeze.sh changes, so that older images are not reused.
_IMAGE_FORMAT = 5
_DAY = 86_400
# With no network, npm would try again for over a minute before it gave up.
_OFFLINE = {"npm_config_fetch_retries": "0", "PIP_RETRIES": "0"}


@dataclass(frozen=True)
class Sandboxes:
    docker: Docker = field(default_factory=Docker)
    limits: Limits = field(default_factory=Limits)
    registries: Registries = field(default_factory=Registries)
    # Whether set-up may use the host's network when the engine has no bridge.
    host_network: bool = False
    # Patterns for the images that a policy may name. Empty allows any that is not ours.
    allowed_images: tuple[str, ...] = ()
    # Images are shared only within a scope, since they hold what a repository's set-up made.
    scope: str = ""
    owner: str = _LOCAL
    run: str = ""
    progress: Callable[[str], None] = lambda _: None
    # Is told the name of each image of ours that is used, unless it holds a patch's install.
    on_reusable_image: Callable[[str], None] = lambda _: None
    # Setting this stops every command within a moment, and so removes the containers.
    cancelled: threading.Event = field(default_factory=threading.Event)

    def environment(
        self, checkpoint: Checkpoint, commit: str, recipe: Recipe, tree: str | None = None
    ) -> Environment:
        """Build or reuse the recipe's image for a commit, or for an approved change to it.

        Raises TooLarge, before anything is built, if no workspace could hold the commit.
        """
        footprint = measure_clone(checkpoint, commit, self.limits)
        images = [self._service_image(service) for service in recipe.services]
        members = tuple(map(member_for, recipe.services, images))
        check_ports(members)
        base = self._under_setup(recipe)
        self._sweep_once()
        entries = checkpoint.entries(tree or commit)
        inputs = [(path, entries[path].sha) for path in recipe.for_setup.inputs if path in entries]
        # A patch's set-up runs the patch's code, so its image must never serve another tree.
        patched = tree if tree and tree != checkpoint.tree_of(commit) else None
        content = content_of(checkpoint, tree or commit).fingerprint
        key = recipe.for_setup.key(_IMAGE_FORMAT, self.scope, base.id, inputs, patched, *content)
        name = f"{ENVIRONMENTS}:{key}"
        with self.docker.building(name, self.cancelled):
            if not (image := self._cached(name)):
                self.progress("Setting up the project's environment.")
                with self._set_up(base, checkpoint, commit, recipe, tree) as (container, shell):
                    versions = _versions_in_use(shell)
                    forget_logins(shell, self.registries)
                    generated = {GENERATED_LABEL: json.dumps(asdict(freeze(shell)))}
                    image = self._save(container, name, versions, generated)
        footprint += image.generated
        if not patched:
            footprint.check(self.limits, "With what set-up generates, the repository's files")
            self.on_reusable_image(name)
        versions = image.versions
        for service, served in zip(recipe.services, images, strict=True):
            versions |= {} if service.image else served.versions
        return Environment(image.id, recipe.image or RUNNER, recipe, versions, members, footprint)

    def regenerate(
        self, checkpoint: Checkpoint, commit: str, recipe: Recipe, tree: str, paths: Sequence[str]
    ) -> str:
        """Run the recipe's set-up, and return `tree` with only `paths` updated from the result."""
        base = self._under_setup(recipe)
        with self._set_up(base, checkpoint, commit, recipe, tree) as (_, shell):
            found = {path: shell.read(path) for path in paths}
        files = {path: File(data) for path, data in found.items() if data is not None}
        for path, file in files.items():
            if self.registries.redact(text := file.data.decode(errors="replace")) != text:
                raise SetupFailed(f"Set-up wrote a registry's credentials into {path}.")
        return commit_as_git_would(checkpoint, tree, files)

    @contextmanager
    def workspace(
        self,
        environment: Environment,
        checkpoint: Checkpoint,
        commit: str,
        tree: str | None = None,
        *,
        long_lived: bool = False,
    ) -> Iterator[Workspace]:
        """Start a container whose HEAD is `commit` and whose files are `tree`, or the commit's.

        Its services start with it. Pass `long_lived` if it stays open while the run opens others.
        """
        engine, members, recipe = self.docker.engine, environment.services, environment.recipe
        recipe = replace(recipe, run_env={**_OFFLINE, **client_env(members), **recipe.run_env})
        hosts = tuple(host for each in members for host in each.hosts)
        profile = hardened(self.limits, hosts, environment.footprint)

        def start(member: Member, closing: threading.Event) -> AbstractContextManager["Container"]:
            joined = for_service(self.limits, member, container.id)
            return engine.start(member.image, joined, self._labels, closing)

        with (
            self.docker.slots.take(
                1 + len(members), self.run, self.cancelled, long_lived=long_lived
            ),
            engine.start(environment.image, profile, self._labels, self.cancelled) as container,
            starting(members, start, self.cancelled) as wait_for_services,
        ):
            workspace = Workspace(container.channel, recipe, checkpoint, commit)
            # The files are copied while the services start, unless a step may need them.
            if recipe.prepare:
                wait_for_services()
            workspace.load(tree or commit)
            wait_for_services()
            yield workspace

    def base_image(self, name: str | None = None) -> Image:
        """Return the image that a policy names, if it is allowed, or by default the runner."""
        engine = self.docker.engine
        if name is not None and not is_runner(name):
            check_name(name, self.allowed_images)
            if not (image := engine.image(name)):
                self.progress(f"Pulling {name}.")
                image = engine.pull(name)
            check_origin(name, image)
            return image
        with self.docker.building(RUNNER, self.cancelled):
            if image := current_runner(engine):
                self.on_reusable_image(RUNNER)
                return image
            build_runner(engine, self.setup_network(), self.registries, self.progress)
        return self.base_image()

    def setup_network(self) -> str:
        if self.docker.engine.has_bridge():
            return "bridge"
        if not self.host_network:
            raise SetupFailed(
                "The Docker engine has no bridge network for installing dependencies. "
                "The operator can add one, or set PROOFPATCH_SETUP_HOST_NETWORK=true."
            )
        self.progress("The Docker engine has no bridge network, so set-up uses the host's.")
        return "host"

    def _sweep_once(self) -> None:
        """Clean up after local commands that were killed. A server has a sweep of its own."""
        if self.owner == _LOCAL and not self.docker.swept:
            self.docker.engine.remove_abandoned(OWNER_LABEL, _LOCAL)
            self.docker.swept = True

    def _under_setup(self, recipe: Recipe) -> Image:
        """Return the recipe's base image, with its runtimes and system packages."""
        base, layer = self.base_image(recipe.image), Layer.of(recipe)
        return base if layer == Layer() else self._with_layer(base, recipe.image or RUNNER, layer)

    def _service_image(self, service: Service) -> Image:
        if service.image:
            return self.base_image(service.image)
        return self._with_layer(self.base_image(), RUNNER, layer_for(service))

    def _with_layer(self, base: Image, base_name: str, layer: Layer) -> Image:
        """Build or reuse a layer. No repository's code runs in it, so it has no scope."""
        name = f"{ENVIRONMENTS}:layer-{layer.key(base.id)}"
        for_today = f"{name}-{int(time.time() // _DAY)}"
        with self.docker.building(name, self.cancelled):
            for known in (name, for_today):
                if image := self._cached(known):
                    self.on_reusable_image(known)
                    return image
            with self._setup_container(base, self.setup_network()) as container:
                shell = Shell(container.channel, Recipe(workdir="/"))
                check_image(shell, base_name)
                steps = Steps(shell, self.registries, self.limits.setup_seconds, self.progress)
                built = layer.build(steps)
                saved_as = name if built.complete else for_today
                image = self._save(container, saved_as, built.versions, {})
        self.on_reusable_image(saved_as)
        return image

    def _cached(self, name: str) -> Image | None:
        image = self.docker.engine.image(name)
        if image and time.time() - image.tagged_at > _DAY:
            self.docker.engine.mark_used(image)  # so that it is not removed as unused
        return image

    def _save(
        self,
        container: "Container",
        name: str,
        versions: Mapping[str, str],
        more: Mapping[str, str],
    ) -> Image:
        labels = {ENVIRONMENT_LABEL: self.owner, VERSIONS_LABEL: json.dumps(versions), **more}
        return Image(
            self.docker.engine.commit(container, name, labels), (name,), labels, time.time()
        )

    @contextmanager
    def _setup_container(self, base: Image, network: str) -> Iterator["Container"]:
        profile = for_setup(self.limits, network)
        with (
            self.docker.slots.take(1, self.run, self.cancelled),
            self.docker.engine.start(base.id, profile, self._labels, self.cancelled) as container,
        ):
            yield container

    @contextmanager
    def _set_up(
        self, base: Image, checkpoint: Checkpoint, commit: str, recipe: Recipe, tree: str | None
    ) -> Iterator[tuple["Container", Shell]]:
        network = self.setup_network() if recipe.setup else "none"
        with self._setup_container(base, network) as container:
            shell = Shell(container.channel, recipe.for_setup)
            check_image(shell, recipe.image or RUNNER)
            send_clone(shell, checkpoint, commit, tree or commit)
            install(shell, self.registries, self.limits.setup_seconds, self.progress)
            yield container, shell

    @property
    def _labels(self) -> Mapping[str, str]:
        return {OWNER_LABEL: self.owner, RUN_LABEL: self.run}


def _versions_in_use(shell: Shell) -> dict[str, str]:
    """Ask the programs themselves, since set-up may have put others ahead of ours."""
    names = sorted({"python", "node", *(runtime.name for runtime in shell.recipe.runtimes)})
    return read_versions(shell.run(version_script(names), timeout=60).output)


def local_sandboxes(progress: Callable[[str], None] = lambda _: None) -> Sandboxes:
    """Return sandboxes with the default limits, as script/setup needs to build the runner."""
    registries = Registries.from_environment(os.environ)
    return Sandboxes(registries=registries, host_network=True, progress=progress)
