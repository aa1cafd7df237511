"""Python, as the rest of the code sees it."""

from verifier.languages.files import parse_ini, parse_toml, table
from verifier.languages.language import InlineTests, Language, SharedFile
from verifier.languages.python import changes, doctests, effects, hunks, manifests, runners, syntax
from verifier.languages.python.additions import only_adds_tests
from verifier.languages.python.toolchain import DETECTOR
from verifier.patch.paths import any_of, names

_SUFFIXES = names(".py .pyi .pyw")

PYTHON = Language(
    name="Python",
    suffixes=_SUFFIXES,
    test_names=any_of("test_*.py *_test.py *_tests.py tests.py test.py conftest.py"),
    test_settings=any_of("""conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini
    tox.toml noxfile.py setup.cfg pyproject.toml .coveragerc sitecustomize.py usercustomize.py
    *.pth"""),
    lint_settings=r"\.?(ruff\.toml|flake8|mypy\.ini|pylintrc)|tox\.ini|pyrightconfig\.json",
    manifests=any_of("""pyproject.toml setup.py setup.cfg pipfile environment.yml environment.yaml
    uv.toml pip.conf .python-version"""),
    lock_files=any_of("""uv.lock poetry.lock pdm.lock pipfile.lock pylock.toml pylock.*.toml
    pixi.lock conda-lock.yml"""),
    project_files={any_of("pyproject.toml setup.py pipfile requirements.txt"): _SUFFIXES},
    shared_files={
        "pyproject.toml": SharedFile(
            lambda text: table(parse_toml(text), "tool"),
            {"test": "pytest|coverage", "lint": "ruff|mypy|pyright|pylint|flake8|black|isort"},
        ),
        "setup.cfg": SharedFile(
            parse_ini,
            {
                "test": "(tool:)?pytest|coverage:.*",
                "lint": "(flake8|mypy|pycodestyle|pylint|isort).*",
            },
        ),
    },
    is_package_list=manifests.is_requirements,
    has_packages_named_after_tools=True,
    detector=DETECTOR,
    runners=runners.RUNNERS,
    probe=runners.PROBE,
    inline_tests=InlineTests(doctests.is_doctest, doctests.with_doctests_of),
    defines_test=runners.defines_test,
    shadowed_runner=runners.shadowed_runner,
    edited_tests=changes.edited_tests,
    only_adds_tests=only_adds_tests,
    parse=syntax.find_problem,
    grammars=dict.fromkeys(_SUFFIXES, "tree_sitter_python:language"),
    parse_command=syntax.parse_command,
    same_code=changes.same_code,
    is_code_hunk=hunks.is_code_hunk,
    changed_code=changes.changed_code,
    new_calls=effects.new_calls,
    removed_names=effects.removed_names,
    own_strings=names("__main__ win32 darwin linux cygwin nt posix"),
    dependency_reader=manifests.dependency_reader,
)
