import pytest

from tests.support.repos import edit
from verifier.languages.go.modules import read_dependencies
from verifier.policy import VerifierPolicy
from verifier.projects.resolve import resolve_projects

MODULE = {"go.mod": "module example.com/a\n\ngo 1.23.4 // why\n", "a_test.go": ""}


def ci(version, command="go test ./..."):
    steps = f"[{{uses: actions/setup-go@v5, with: {{{version}}}}}, {{run: '{command}'}}]"
    return {".github/workflows/ci.yml": f"jobs: {{test: {{steps: {steps}}}}}"}


@pytest.fixture
def resolve(checkpoint):
    def projects(files, **policy):
        tree = edit(checkpoint, None, files)
        return resolve_projects(checkpoint, tree, VerifierPolicy.model_validate(policy))

    return projects


@pytest.mark.parametrize(
    ("files", "versions"),
    [
        ({}, ("1.23", "")),
        ({"go.mod": "module a\ngo 1.13\n"}, ("1.22", "")),
        ({"go.mod": "module a\ngo 1.23\ntoolchain go1.24.2\n"}, ("1.24.2", "1.24", "")),
        ({".tool-versions": "golang 1.25.1\n", **ci("go-version: 1.24")}, ("1.25.1", "1.25", "")),
        ({".go-version": "1.21\n", **ci("go-version: oldstable")}, ("1.26", "")),
        (ci("go-version-file: go.mod"), ("1.23", "")),
    ],
)
def test_go_is_the_declared_one_and_never_below_the_minimum(resolve, files, versions):
    [project] = resolve(MODULE | files)
    assert [runtime.versions for runtime in project.recipe.runtimes] == [versions]


def test_only_safe_flags_are_taken_from_ci_and_the_cache_is_warmed_with_them(resolve):
    [project] = resolve(MODULE | ci("", "go test -race -short -p 1 -tags fts5,integration ./..."))
    assert project.test_command == "go test -tags=fts5 -short -p=1 ./..."
    assert project.recipe.setup[-1] == "warm-go-cache -tags=fts5"

    [project] = resolve(MODULE, checks={"test": "go test -race -tags 'a b' ./pkg/..."})
    assert project.recipe.setup[-1] == "warm-go-cache -race '-tags=a b'"


def test_a_policys_own_set_up_keeps_its_modules_where_go_put_them(resolve):
    job = ci("", "GOPATH=$GITHUB_WORKSPACE GOTOOLCHAIN=local TZ=UTC go test ./...")
    [project] = resolve(MODULE | job, environment={"setup": ["go mod download"]})
    assert {*project.recipe.env, *project.recipe.run_env} == {"GOCACHE", "GOPROXY", "TZ"}
    assert project.runners == ("go test",)


def test_a_workspace_installs_its_members_and_leaves_other_modules_alone(resolve):
    files = {
        "go.work": 'go 1.24\nuse (\n\t./core\n\t"./api" // the server\n)\n',
        "core/go.mod": "module x/core\ngo 1.22\n",
        "api/go.mod": "module x/api\ngo 1.22\nrequire x/core v0.0.0\n",
        "tool/go.mod": "module x/tool\ngo 1.22\nreplace x/core => ../core\n",
    }
    found = resolve(files | {f"{name}/a_test.go": "" for name in ("core", "api", "tool")})
    assert {
        p.path: (p.recipe.setup_dir, p.needs, p.recipe.runtimes[0].versions[0], p.test_command)
        for p in found
    } == {
        "core": (".", set(), "1.24", "go test ./..."),
        "api": (".", {"core"}, "1.24", "go test ./..."),
        "tool": (None, {"core"}, "1.22", "GOWORK=off go test ./..."),
    }


def test_only_what_is_installed_counts_as_a_dependency():
    before = read_dependencies(b"module a\nrequire b v1.0.0\n")
    assert before == read_dependencies(b"module a\nrequire (\n b v1.0.0 // indirect\n)\nretract v1")
    assert before != read_dependencies(b"module a\nrequire b v1.0.0\nreplace b => ../b\n")
