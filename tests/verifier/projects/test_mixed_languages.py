"""Repositories in which a compiled language stands beside Python or JavaScript."""

import pytest

from tests.support.repos import edit
from verifier.policy import VerifierPolicy
from verifier.projects.ownership import Projects, doubtful_parts
from verifier.projects.resolve import resolve_projects
from verifier.projects.scope import scopes

EXTENSION = {
    "pyproject.toml": '[project]\nname = "a"\n[build-system]\nbuild-backend = "maturin"\n',
    "tests/test_a.py": "",
    "Cargo.toml": '[package]\nname = "a"\n',
    **dict.fromkeys(["src/lib.rs", "tests/one.rs", "tests/two.rs"], ""),
}
GO = {"go.mod": "module a\n", "cmd/main.go": "", "pkg/a_test.go": ""}


def resolved(store, files, policy=None):
    policy = VerifierPolicy.model_validate(policy or {})
    return resolve_projects(store, edit(store, None, files), policy)


def test_a_change_to_an_extension_calls_for_the_tests_of_both_languages(store):
    chosen, _ = scopes(resolved(store, EXTENSION), ["src/lib.rs"], EXTENSION)

    assert [(s.project.languages, s.required, s.foreign) for s in chosen] == [
        (("Python",), True, set()),
        (("Rust",), True, set()),
    ]


@pytest.mark.parametrize(
    ("files", "policy", "languages"),
    [
        (EXTENSION, {"environment": {"setup": ["pip install -e ."]}}, ("Python",)),
        (EXTENSION, {"checks": {"test": "make test"}}, ("Python",)),
        (EXTENSION, {"checks": {"test": "cargo test"}}, ("Rust",)),
        (GO | {"package.json": "{}"}, {"checks": {"test": "make test"}}, ("Go", "JavaScript")),
        (GO | {"package.json": "{}"}, {"checks": {"lint": "go vet ./..."}}, ("Go",)),
        (GO, {"environment": {"packages": ["jinja2"]}}, ("Go", "Python")),
    ],
)
def test_a_policy_keeps_the_languages_that_it_may_need(store, files, policy, languages):
    [project] = resolved(store, files, policy)

    assert project.languages == languages
    for package in policy.get("environment", {}).get("packages", ()):
        assert "pip install" in project.recipe.setup[-1]
        assert project.recipe.setup[-1].endswith(package)


def test_a_command_of_the_policy_is_not_trusted_to_compile_everything(store):
    def doubtful(policy):
        [project] = resolved(store, GO, policy)
        return doubtful_parts(["cmd/main.go"], Projects(GO), [(project, ["pkg/a_test.go"])])

    assert doubtful(None) == []
    assert doubtful({"checks": {"test": "go test ./pkg"}}) == [("go.mod", ("cmd/main.go",))]


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        (
            {"settings.gradle": "includeBuild('lib')", "lib/settings.gradle": ""}
            | dict.fromkeys(
                ["src/test/java/ATest.java", "lib/src/test/java/com/example/B.java"], ""
            ),
            {".": "gradle test", "lib": "gradle test"},
        ),
        (
            {"settings.gradle": "include('a', 'b')", "a/src/jvmTest/kotlin/ATest.kt": ""}
            | {
                "a/build.gradle.kts": 'kotlin("multiplatform")',
                "b/build.gradle.kts": 'kotlin("jvm")',
            },
            {".": "gradle jvmTest test"},
        ),
        (
            {"package.json": '{"scripts": {"test": "node --test"}}', "a.test.js": ""}
            | {"android/build.gradle": "apply plugin: 'com.android.application'"}
            | {"android/src/test/java/ATest.java": ""},
            {".": "node --test"},
        ),
    ],
    ids=["an included build", "multiplatform beside the JVM", "an Android shell"],
)
def test_every_gradle_build_that_can_be_tested_is(store, files, commands):
    assert {project.path: project.test_command for project in resolved(store, files)} == commands


def test_a_source_set_that_the_tests_may_not_compile_is_in_doubt(store):
    files = dict.fromkeys(["build.gradle", "src/test/java/ATest.java"], "")
    changed = ["src/main/java/A.java", "src/jmh/java/B.java"]
    checked = [(resolved(store, files)[0], ["src/test/java/ATest.java"])]

    assert doubtful_parts(changed, Projects(files), checked) == [(None, ("src/jmh/java/B.java",))]
