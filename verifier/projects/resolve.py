"""Resolves a project from its files. The policy overrides what is detected."""

import re
import shlex
from dataclasses import replace

from sandbox.checkpoint import Checkpoint
from sandbox.recipe import Recipe
from verifier.languages.file_kinds import declares_dependencies, is_test
from verifier.languages.files import Files
from verifier.languages.registry import LANGUAGES, language_of
from verifier.languages.toolchain import Toolchain
from verifier.policy import VerifierPolicy
from verifier.projects.project import Project

_DETECTORS = {language.name: language.detector for language in LANGUAGES if language.detector}
_INSTALLS = re.compile(
    r"\b(apt(-get)?|apk|curl|wget|git clone|npm (ci|i)|uv sync|go (get|mod)|cargo fetch"
    r"|(pip3?|npm|pnpm|yarn|poetry|pipenv|pdm|bundle|gem|composer|conda|mamba|cargo|go)"
    r"( -\S+)* (install|add))\b"
)
_DOES_NOT_GENERATE = re.compile(rf"{_INSTALLS.pattern}|^\s*(cd|export|true|set)\b")


def resolve_project(checkpoint: Checkpoint, tree: str, policy: VerifierPolicy) -> Project:
    """Runs nothing, so the same tree and policy always give the same project."""
    environment, configured = policy.environment, policy.checks.commands
    files = Files(checkpoint, tree, environment.workdir, is_test)
    languages = _languages(files, policy)
    chains = [_DETECTORS[name].detect(files, policy) for name in languages]
    main = chains[0] if chains else Toolchain()
    bootstrap = tuple(step for chain in chains for step in chain.bootstrap)
    install = [step for chain in chains for step in chain.install]
    if environment.setup is not None:
        install = [*environment.setup, *(() if "test" in configured else main.install_runner)]
    if environment.packages:
        install.append(f"{main.add} {shlex.join(environment.packages)}")
    env = {name: value for chain in chains for name, value in chain.env.items()}
    if environment.setup:
        env = {**main.source_first, **env}
    env |= environment.env
    locks = {files.path(name): step for chain in chains for name, step in chain.locks.items()}
    recipe = Recipe(
        image=environment.image,
        workdir=environment.workdir,
        env=env,
        setup=(*bootstrap, *install),
        prepare=main.prepare,
        manifests=tuple(filter(declares_dependencies, checkpoint.entries(tree))),
    )
    relock = [step for chain in chains if chain.installs_from_lock for step in chain.locks.values()]
    generate = [step for chain in chains for step in chain.generate]
    generate += [(s, s) for command in environment.setup or () for s in _without_installs(command)]
    return Project(
        recipe=recipe,
        relocking_recipe=replace(recipe, setup=(*bootstrap, *relock, *install)),
        generate=tuple(generate),
        commands={**main.checks, **configured},
        configured=frozenset(configured),
        languages=tuple(languages),
        runners=tuple(runner for chain in chains for runner in chain.runners),
        lock_files=tuple(locks),
        relock=Recipe(environment.image, environment.workdir, env, (*bootstrap, *locks.values())),
        built_once=main.built_once and "test" not in configured,
    )


def _without_installs(command: str) -> list[str]:
    """What is left of a set-up command when the parts that need the network are taken out."""
    # The separators are kept, and so is a word such as `then`, so that the rest still parses.
    pieces = re.split(r"(&&|\|\||;|(?<!\\)\n)", command)
    if not any(part.strip() and not _DOES_NOT_GENERATE.search(part) for part in pieces[::2]):
        return []
    return ["".join(_emptied(piece) if _INSTALLS.search(piece) else piece for piece in pieces)]


def _emptied(part: str) -> str:
    opening = re.findall(r"^\s*(?:(?:if|then|else|do|\{)\s+|\(\s*)*", part)[0]
    closes = part.count(")") - part.count("(") + opening.count("(")
    return f"{opening}:{')' * closes} "


def _languages(files: Files, policy: VerifierPolicy) -> list[str]:
    """The main language first. Another is set up only if a configured command needs it."""
    used = [name for name, detector in _DETECTORS.items() if detector.is_used(files, policy)]
    if not used and policy.environment.packages:
        return list(_DETECTORS)[:1]  # something has to install them
    if len(used) > 1:
        command = policy.checks.test or ""
        tests = [language_of(path).name for path in files.names if is_test(path)]
        used.sort(key=lambda name: (not _DETECTORS[name].tools.search(command), -tests.count(name)))
    needed = (name for name in used[1:] if _DETECTORS[name].tools.search(policy.all_commands))
    return [*used[:1], *needed]
