"""The programs that can be installed from conda-forge, and how to read their versions."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from sandbox.recipe import RUNTIMES


@dataclass(frozen=True)
class Program:
    # Its package on conda-forge, then any that it is incomplete without.
    packages: tuple[str, ...]
    version_command: str
    # Patterns for the commands that go ahead of the image's. The rest of its `bin` goes behind.
    commands: tuple[str, ...] = ()
    # Shell code that runs once in its folder, after the install.
    finish: str = ":"
    env: Mapping[str, str] = field(default_factory=dict)
    # Whether to leave out what its package depends on, such as a second JDK.
    alone: bool = False


def prefix_of(name: str) -> str:
    return f"{RUNTIMES}/{name}"


GO_STANDARD_CACHE = f"{prefix_of('go')}/cache"
_GO_ENV = {
    # It would look for conda-forge's compilers, which do not see the system's libraries.
    "CC": "gcc",
    "CXX": "g++",
    # Some of conda-forge's builds have it off. Go's own has it on wherever there is a compiler.
    "CGO_ENABLED": "$(command -v gcc >/dev/null && echo 1 || echo 0)",
}
# Go ships its standard library and some tools as source. Compiled here, they serve every project.
# The date keeps Go from deleting them as idle.
_COMPILE_GO = f"""(
  . {RUNTIMES}/env; export GOCACHE={GO_STANDARD_CACHE}; mkdir -p $GOCACHE; cd /
  timeout 500 sh -c 'go build std; for t in cover covdata; do go tool -n $t; done'
  find $GOCACHE -exec touch -d 2100-01-01 {{}} +
) >/dev/null 2>&1 || :"""


def _version_in_jar(command: str, jar: str) -> str:
    """Asks no JVM, since the JDK may be installed later."""
    home = f'"$(dirname "$(readlink -e "$(command -v {command})")")/.."'
    return f"cd {home}/lib 2>&1 && ls {jar}-[0-9]*.jar"


# Older releases are installed at the top of the folder.
_LINK_JDK = "[ -d lib/jvm ] || ln -s .. lib/jvm"

PROGRAMS = {
    "python": Program(
        ("python", "pip"),
        "python3 --version",
        ("python", "python3*", "pip", "pip3", "pydoc3"),
        # Its linker does not search Debian's folders, so extensions could not use its libraries.
        # And on a read-only disk, every start would compile the standard library anew.
        finish="rm -f compiler_compat/ld bin/python3.1; "
        "bin/python -m compileall -q -x '/tests?/|idlelib' lib/python*.*/ >/dev/null || :",
    ),
    "node": Program(
        ("nodejs",),
        "node --version",
        ("node", "npm", "npx", "corepack"),
        env={"npm_config_nodedir": prefix_of("node")},
    ),
    "go": Program(("go",), "go version", ("go", "gofmt"), finish=_COMPILE_GO, env=_GO_ENV),
    "rust": Program(
        ("rust",),
        "rustc --version",
        ("cargo*", "rust*", "clippy-driver"),
        # It links with the C compiler of the system, which sees its libraries, so its own can go.
        finish="rm -rf share/doc libexec/gcc lib/gcc lib/lib*san.so* *-conda-* bin/*-conda-*",
    ),
    "java": Program(
        ("openjdk",),
        "java -version",
        ("java*", "jar*", "jdeps", "jlink", "jmod", "jshell", "keytool"),
        finish=_LINK_JDK,
        env={"JAVA_HOME": f"{prefix_of('java')}/lib/jvm"},
    ),
    # For a build that compiles with another JDK than its tool runs on.
    **{
        name: Program(
            ("openjdk",), f"{prefix_of(name)}/lib/jvm/bin/java -version", finish=_LINK_JDK
        )
        for name in (f"jdk{series}" for series in (8, 11, 17, *range(20, 28)))
    },
    "maven": Program(("maven",), _version_in_jar("mvn", "maven-core"), ("mvn",), alone=True),
    "gradle": Program(
        ("gradle",), _version_in_jar("gradle", "gradle-launcher"), ("gradle",), alone=True
    ),
    "postgres": Program(("postgresql",), "postgres --version"),
    "redis": Program(("redis-server",), "redis-server --version"),
    "mysql": Program(("mysql-server", "mysql-client"), "mysqld --version"),
}

_VERSION = re.compile(r"\d{1,9}(?:\.\d{1,9}){1,3}(?:(?:a|b|rc)\d{1,3})?|(?<=version \")\d{1,9}")


def version_script(names: Iterable[str]) -> str:
    """Return shell code whose output `read_versions` understands."""
    return "\n".join(
        f'said=$({PROGRAMS[name].version_command} 2>&1) && echo "{name}:" $said' for name in names
    )


def read_versions(output: str) -> dict[str, str]:
    versions = {}
    for line in output.splitlines():
        name, _, said = line.partition(": ")
        if name in PROGRAMS and (found := _VERSION.search(said)):
            # Java 8 calls itself 1.8.
            versions[name] = found[0].removeprefix("1.") if name == "java" else found[0]
    return versions


def satisfies(exact: str | None, wanted: str) -> bool:
    """Return whether a version such as 3.12.4 is one of `wanted`, such as 3.12 or any ("")."""
    return exact is not None and (not wanted or f"{exact}.".startswith(f"{wanted}."))


def specs_for(name: str, version: str) -> list[str] | None:
    """Return what to ask conda-forge for, or None if this is no version."""
    # A spec can also name a channel or an address, so nothing but a version may get into one.
    if not re.fullmatch(r"(\d[0-9a-z]*(\.[0-9a-z]+)*)?", version):
        return None
    package, *others = PROGRAMS[name].packages
    return [f"{package} {version}.*" if version else package, *others]
