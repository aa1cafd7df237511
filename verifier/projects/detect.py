"""Chooses a project's ecosystem, and lets its policy override what was detected."""

import re
import shlex
from dataclasses import dataclass
from typing import get_args

from sandbox.recipe import Recipe
from verifier.ecosystems import javascript, python
from verifier.ecosystems.project import Files, Toolchain
from verifier.evidence.document import CheckName
from verifier.patch import paths
from verifier.policy import VerifierPolicy

CHECKS: tuple[CheckName, ...] = get_args(CheckName)

_NAMES_PYTHON = re.compile(r"\b(python3?|pytest|pip3?|uv|poetry|tox|mypy|ruff|flake8)\b")
_NAMES_NODE = re.compile(r"\b(node|npm|npx|pnpm|yarn|jest|vitest|mocha|tape|tsc|eslint)\b")


@dataclass(frozen=True)
class Project:
    recipe: Recipe
    commands: dict[CheckName, str]
    configured: frozenset[CheckName]
    # Lock files by their path from the repository's root, and the recipe that regenerates them.
    lock_files: tuple[str, ...]
    relock: Recipe
    node: bool
    node_test: bool
    # Whether the detected tests would run what set-up compiled, whatever the tree holds.
    built_once: bool = False


def detect(files: Files, policy: VerifierPolicy) -> Project:
    environment = policy.environment
    configured: dict[CheckName, str] = {
        name: command for name in CHECKS if (command := getattr(policy.checks, name))
    }
    chains = _toolchains(files, policy, configured)
    main = chains[0] if chains else Toolchain()
    bootstrap = tuple(step for chain in chains for step in chain.bootstrap)
    install = [step for chain in chains for step in chain.install]
    if environment.setup is not None:
        install = [*environment.setup, *(() if "test" in configured else main.runner)]
    if environment.packages:
        install.append(f"{main.add} {shlex.join(environment.packages)}")
    env = {name: value for chain in chains for name, value in chain.env.items()}
    if environment.setup and main.import_root:
        # Those steps may install a copy of the project, which must not hide the tree's source.
        env.setdefault("PYTHONPATH", main.import_root)
    env |= environment.env
    locks = {files.path(name): step for chain in chains for name, step in chain.locks.items()}
    tree = files.checkpoint.entries(files.tree)
    return Project(
        recipe=Recipe(
            image=environment.image,
            workdir=environment.workdir,
            env=env,
            setup=(*bootstrap, *install),
            prepare=main.prepare,
            manifests=tuple(path for path in tree if _is_manifest(path)),
        ),
        commands={**main.checks, **configured},
        configured=frozenset(configured),
        lock_files=tuple(locks),
        relock=Recipe(environment.image, environment.workdir, env, (*bootstrap, *locks.values())),
        built_once=main.built_once and "test" not in configured,
        node=any(chain.node for chain in chains),
        node_test=any(chain.node_test for chain in chains),
    )


def _is_manifest(path: str) -> bool:
    return paths.is_manifest(path) and (paths.is_requirements(path) or not paths.is_test(path))


def _toolchains(
    files: Files, policy: VerifierPolicy, configured: dict[CheckName, str]
) -> list[Toolchain]:
    """The main one first. A second is set up only if a configured command needs it."""
    test = configured.get("test", "")
    commands = " ".join([*configured.values(), *(policy.environment.setup or [])])
    custom_image = policy.environment.image is not None
    has_node = javascript.is_present(files) or bool(_NAMES_NODE.search(test))
    has_python = python.is_present(files) or bool(_NAMES_PYTHON.search(commands))
    if not has_node and policy.environment.packages:
        has_python = True
    found = []
    if has_python:
        found.append(
            (_NAMES_PYTHON, paths.PYTHON_SUFFIXES, python.detect(files, test, custom_image))
        )
    if has_node:
        found.append((_NAMES_NODE, paths.JAVASCRIPT_SUFFIXES, javascript.detect(files, configured)))
    if len(found) == 2:
        tests = [paths.suffix_of(name) for name in files.names if paths.is_test(name)]
        found.sort(key=lambda f: (not f[0].search(test), -sum(suffix in f[1] for suffix in tests)))
    return [
        chain for at, (names, _, chain) in enumerate(found) if at == 0 or names.search(commands)
    ]
