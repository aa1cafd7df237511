"""Which package manager a JavaScript project uses, and at which version."""

import re

from sandbox.recipe import TOOLS
from verifier.languages.files import Files, table
from verifier.languages.javascript import npm
from verifier.languages.job import Job


def manager_of(files: Files) -> tuple[str, str, str, dict[str, str]]:
    """Its name, how it installs, how it adds packages, and how it updates its lock file.

    If the install fails, it is repeated without the packages' scripts. They often download a
    browser or a tool that no unit test needs.
    """
    declared = str(files.json("package.json").get("packageManager", ""))
    if (lock := files.nearest("pnpm-lock.yaml")) or declared.startswith("pnpm"):
        locks = {lock: "pnpm install --lockfile-only --no-frozen-lockfile"} if lock else {}
        install = "pnpm install --no-frozen-lockfile --config.strict-dep-builds=false"
        install = f"{install} || {install} --ignore-scripts"
        return "pnpm", install, "pnpm add -D --ignore-workspace-root-check", locks
    if (lock := files.nearest("yarn.lock")) or declared.startswith("yarn"):
        install = "YARN_ENABLE_IMMUTABLE_INSTALLS=false yarn install"
        classic = not (files.nearest(".yarnrc.yml") or re.match(r"yarn@[2-9]", declared))
        add = "yarn add -D -W" if classic else "yarn add -D"
        unbuilt = f"{install} {'--ignore-scripts' if classic else '--mode=skip-build'}"
        return "yarn", f"{install} || {unbuilt}", add, {lock: install} if lock else {}
    lock = files.nearest("npm-shrinkwrap.json") or files.nearest("package-lock.json")
    return "npm", "", npm.ADD, {lock: npm.RELOCK} if lock else {}


def provide(manager: str, files: Files, job: Job) -> str:
    """Installs pnpm or yarn with npm, since Corepack does not work with most mirrors."""
    package = files.json("package.json")
    declared = (
        str(package.get("packageManager")).removeprefix(f"{manager}@"),
        str(table(package, "devEngines", "packageManager").get("version")),
        str(table(package, "volta").get(manager)),
        job.versions.get(manager, ""),
        str(table(package, "engines").get(manager)),
    )
    pinned = next(filter(None, (re.match(r"[~^]?(\d+(\.\d+)*)", each) for each in declared)), None)
    if manager == "pnpm":
        lock = files.text(files.nearest("pnpm-lock.yaml") or "pnpm-lock.yaml")
        written_by = re.match(r"lockfileVersion: '?([56])", lock)
        usual = {"5": "7", "6": "8"}[written_by[1]] if written_by else "10"
    else:
        usual = "4" if files.nearest(".yarnrc.yml") else "1"
    version = pinned[1] if pinned else usual
    name = "@yarnpkg/cli-dist" if manager == "yarn" and version[0] != "1" else manager
    return f"npm install --global --no-audit --no-fund --prefix {TOOLS} {name}@{version}"
