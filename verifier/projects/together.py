"""One environment for all of a repository's projects, since an agent may work on any of them."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from sandbox.recipe import Recipe, in_folder
from verifier.projects.project import Project

# More separate installs than this would take longer than the fix.
_MAX_INSTALLS = 4


def joint_recipe(projects: Sequence[Project]) -> Recipe:
    """Where two projects disagree on a runtime, a service or a variable, the earlier wins."""
    first = projects[0].recipe
    if len(projects) == 1:
        return first
    recipes = [project.recipe for project in projects if project.recipe.image == first.image]
    installs = list({(r.for_setup.workdir, r.setup): r for r in reversed(recipes)}.values())[::-1]
    installs = installs[:_MAX_INSTALLS]
    joint = replace(
        first,
        workdir=".",
        setup_dir=first.for_setup.workdir,
        prepare=(),
        run_env={k: v for r in reversed(recipes) for k, v in r.run_env.items()},
        services=tuple({s.name: s for r in reversed(recipes) for s in r.services}.values()),
    )
    if len(installs) == 1:
        return joint
    # Only the first project's install has to work. The verifier sets each up on its own.
    steps = [in_folder(first.for_setup.workdir, step) for step in first.setup]
    for other in installs[1:]:
        wanted = [step for step in other.setup if not _makes_the_environment(step, first)]
        steps += [f"({in_folder(other.for_setup.workdir, step)}) || true" for step in wanted]
    return replace(
        joint,
        setup_dir=None,
        setup=tuple(steps),
        env={k: v for r in reversed(installs) for k, v in r.env.items()},
        scripts={k: v for r in installs for k, v in r.scripts.items()},
        runtimes=tuple({x.name: x for r in reversed(installs) for x in r.runtimes}.values()),
        system_packages=tuple({p: None for r in installs for p in r.system_packages}),
        optional_packages=tuple({p: None for r in installs for p in r.optional_packages}),
    )


def commands_from_the_root(projects: Sequence[Project]) -> list[str]:
    """How each project's tests are run from the repository's root."""
    return [f"cd {shlex.quote(p.path)} && {p.test_command}" for p in projects if p.test_command]


def _makes_the_environment(step: str, first: Recipe) -> bool:
    return " venv " in step and step in first.setup
