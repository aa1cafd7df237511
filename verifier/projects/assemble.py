"""Puts one project together from its toolchains, its surroundings and the policy."""

import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from sandbox.recipe import WORKSPACE, Recipe, in_folder
from verifier.evidence.document import Fact
from verifier.languages.file_kinds import declares_dependencies, is_test
from verifier.languages.files import Files
from verifier.languages.formatter import Formatter
from verifier.languages.job import Job
from verifier.languages.registry import COMPILED, DETECTORS, LANGUAGES, language_of
from verifier.languages.toolchain import Context, Toolchain
from verifier.policy import VerifierPolicy
from verifier.projects.declared.settings import usable_variables
from verifier.projects.layout import Place
from verifier.projects.offline_steps import without_installs
from verifier.projects.project import Project
from verifier.projects.sample_settings import sample_settings
from verifier.projects.surroundings import Chosen, Declarations, choose_runtime, surroundings


class Assembler:
    """Remembers what it has detected, since the members of a workspace have much in common."""

    def __init__(self, root: Files, paths: Sequence[str]) -> None:
        self._root, self._paths = root, paths
        self._declarations = Declarations(root)
        self._chains: dict[tuple[str, str, str], Toolchain] = {}

    def project(self, place: Place, policy: VerifierPolicy) -> Project:
        environment, configured = policy.environment, policy.checks.commands
        files = self._root.at(place.path)
        # A policy's own install steps run in the project's folder.
        home = place.installed_by if environment.setup is None else None
        installer = self._root.at(home) if home else files
        languages = [place.language] if place.language else _languages(files, policy)
        chosen = {name: self._choose(files, installer, name, policy) for name in languages}
        chains = [self._chain(installer, name, policy, chosen[name]) for name in languages]
        own = (
            self._chain(files, languages[0], policy, chosen[languages[0]])
            if chains
            else Toolchain()
        )
        main = chains[0] if chains else own
        around = surroundings(self._declarations, files, chosen, policy)

        bootstrap = tuple(step for chain in chains for step in chain.bootstrap)
        install = [step for chain in chains for step in chain.install]
        if environment.setup is not None:
            install = [*environment.setup, *(() if "test" in configured else main.install_runner)]
        if home:
            install += main.install_runner
        if environment.packages and (add := next((c.add for c in chains if c.add), None)):
            install.append(f"{add} {shlex.join(environment.packages)}")
        env = {name: value for chain in chains for name, value in chain.env.items()}
        env = {**(main.source_first if environment.setup else {}), **env, **environment.env}
        test_env = usable_variables(own.test_env[1])
        offline = {name: value for chain in chains for name, value in chain.run_env.items()}
        programs = [] if environment.image else [p for chain in chains for p in chain.programs]
        libraries = [] if environment.image else [p for c in chains for p in c.system_packages]
        recipe = Recipe(
            image=environment.image,
            workdir=place.path,
            setup_dir=home,
            env=env,
            run_env={**offline, **test_env, **around.env, **_programs_of(home)},
            setup=(*bootstrap, *install),
            prepare=own.prepare,
            manifests=self._manifests,
            runtimes=(*around.runtimes, *programs),
            scripts={name: text for chain in chains for name, text in chain.scripts.items()},
            services=around.services,
            system_packages=tuple(environment.system_packages),
            optional_packages=tuple(dict.fromkeys((*around.system_packages, *libraries))),
        )
        locks = {installer.path(n): step for chain in chains for n, step in chain.locks.items()}
        relock = [s for chain in chains if chain.installs_from_lock for s in chain.locks.values()]
        # What the install generates in the packages that it needs can be stale too.
        needed = [
            (path, self._chain(self._root.at(path), languages[0], policy, chosen[languages[0]]))
            for path in (*filter(None, [home]), *place.needs)
            if languages
        ]
        generate = [
            (in_folder(path, s), text) for path, chain in needed for s, text in chain.generate
        ]
        generate += [step for chain in (own, *chains[1:]) for step in chain.generate]
        generate += [(s, s) for step in environment.setup or () for s in without_installs(step)]
        build = [in_folder(path, s) for path, chain in needed if path != home for s in chain.build]
        job = chosen[languages[0]].job if languages else Job()
        return Project(
            recipe=recipe,
            relocking_recipe=replace(recipe, setup=(*bootstrap, *relock, *install)),
            generate=tuple(generate),
            commands={**own.checks, **configured},
            configured=frozenset(configured),
            languages=tuple(languages),
            runners=tuple(runner for chain in (own, *chains[1:]) for runner in chain.runners),
            lock_files=tuple(locks),
            relock=replace(recipe, setup=(*bootstrap, *locks.values()), services=()),
            built_once=own.built_once and "test" not in configured,
            checks=policy.checks,
            needs=frozenset(place.needs),
            embeds=_embedded(files, languages),
            formatters=_formatters([own, *chains], place, policy),
            facts=(*around.facts, *_facts(own, job, policy, test_env)),
            build=() if "test" in configured else _builds(build, own, place),
            date_variables=tuple(filter(None, (chain.date_variable for chain in chains))),
            without_lock={k: v for chain in chains for k, v in chain.without_lock.items()},
            samples=sample_settings(files),
            spares={} if environment.setup is not None else _spares(own, place, home),
        )

    @cached_property
    def _manifests(self) -> tuple[str, ...]:
        return tuple(filter(declares_dependencies, self._root.names))

    def _choose(
        self, files: Files, installer: Files, language: str, policy: VerifierPolicy
    ) -> Chosen:
        """A workspace has one runtime, though each member may have a job of its own."""
        chosen = choose_runtime(self._declarations, files, language, policy, self._paths)
        if installer is files:
            return chosen
        shared = choose_runtime(self._declarations, installer, language, policy, ())
        return Chosen(shared.runtime, chosen.job)

    def _chain(
        self, files: Files, language: str, policy: VerifierPolicy, chosen: Chosen
    ) -> Toolchain:
        key = (files.workdir, language, f"{id(policy)} {chosen.job.source}")
        if key not in self._chains:
            context = Context(policy, chosen.job, chosen.runtime.series)
            self._chains[key] = DETECTORS[language].detect(files, context)
        return self._chains[key]


def _builds(of_needs: Sequence[str], own: Toolchain, place: Place) -> tuple[str, ...]:
    """The root of a workspace knows best how to build all of it."""
    is_root = bool(place.needs) and not place.installed_by and place.path == "."
    return (*(() if is_root and own.build else of_needs), *(() if own.prepare else own.build))


def _formatters(
    chains: Sequence[Toolchain], place: Place, policy: VerifierPolicy
) -> tuple[Formatter, ...]:
    if (command := policy.checks.format) is None:
        return tuple(dict.fromkeys(chain.formatter for chain in chains if chain.formatter))
    # A policy that lists no projects has one command for all that are detected.
    folder = place.path if policy.projects else policy.environment.workdir
    return (Formatter(command, folder, "the policy"),) if command else ()


def _spares(own: Toolchain, place: Place, home: str | None) -> dict[str, str]:
    """A member's set-up runs at the root of its workspace, and its lists are in its own folder."""
    return {
        name: in_folder(place.path, step) if home else step for name, step in own.spares.items()
    }


def _programs_of(home: str | None) -> dict[str, str]:
    """A member's scripts also find the programs that the workspace's root installs."""
    return {"PATH": posixpath.normpath(f"{WORKSPACE}/{home}/node_modules/.bin")} if home else {}


def _facts(
    own: Toolchain, job: Job, policy: VerifierPolicy, test_env: dict[str, str]
) -> Iterator[Fact]:
    if test_env:
        yield Fact(what="variables", value=", ".join(sorted(test_env)), source=own.test_env[0])
    for what, value in own.from_job:
        is_replaced = (
            policy.environment.setup is not None if what == "install" else policy.checks.test
        )
        if not is_replaced:
            yield Fact(what=what, value=value, source=job.source)


def _embedded(files: Files, languages: Sequence[str]) -> frozenset[str]:
    manifests = " ".join(files.text(m) for name in languages for m in DETECTORS[name].markers)
    return frozenset(
        other.name
        for other in LANGUAGES
        if other.name not in languages
        if other.binding_tools and re.search(other.binding_tools, manifests)
    )


def _languages(files: Files, policy: VerifierPolicy) -> list[str]:
    """The main language first. Another is set up only if a configured command may need it."""
    used = [name for name, detector in DETECTORS.items() if detector.is_used(files, policy)]
    if policy.environment.packages and COMPILED.issuperset(used):
        used.append(next(iter(DETECTORS)))  # something has to install them
    if len(used) < 2:
        return used
    command = policy.checks.test or ""
    named = {name for name in used if DETECTORS[name].tools.search(command)}
    tests = Counter(language_of(path).name for path in files.names if is_test(path))
    # Compiled code beside Python or JavaScript that has tests is usually its extension.
    used.sort(key=lambda n: (n not in named, not tests[n], n in COMPILED, -tests[n]))
    needed = [used[0], *(n for n in used[1:] if DETECTORS[n].tools.search(policy.all_commands))]
    # A command such as `make test` may call anything.
    if COMPILED.issuperset(needed) and (policy.environment.packages or (command and not named)):
        needed += [name for name in used if name not in COMPILED][:1]
    return needed
