"""Go, as the rest of the code sees it."""

from verifier.languages.go import modules, runners, source
from verifier.languages.go.toolchain import DETECTOR
from verifier.languages.language import Language
from verifier.patch.paths import any_of, names

_SUFFIXES = names(".go")

GO = Language(
    name="Go",
    suffixes=_SUFFIXES,
    test_names=any_of("*_test.go"),
    test_settings=any_of(""),
    lint_settings=any_of(".golangci.* staticcheck.conf"),
    manifests=any_of("go.mod go.work .go-version"),
    lock_files=any_of("go.sum go.work.sum"),
    project_files={any_of("go.mod"): _SUFFIXES},
    has_packages_named_after_tools=True,
    is_compiled=True,
    detector=DETECTOR,
    runners=(runners.GO_TEST,),
    probe=runners.PROBE,
    edited_tests=source.edited_tests,
    prune=source.prune,
    grammars=source.READER.grammars,
    parse_command=lambda _: "gofmt -e >/dev/null",
    same_code=source.READER.same_code,
    is_code_hunk=source.READER.is_code_hunk,
    changed_code=source.READER.changed_code,
    removed_names=source.removed_names,
    dependency_reader=lambda path: (
        modules.read_dependencies if path.rpartition("/")[2] in ("go.mod", "go.work") else None
    ),
)
