"""Go, as the rest of the code sees it."""

from verifier.languages.language import Language
from verifier.patch.paths import any_of, names

_SUFFIXES = names(".go")

GO = Language(
    name="Go",
    suffixes=_SUFFIXES,
    test_names=any_of("*_test.go"),
    test_settings=any_of(""),
    lint_settings=any_of(".golangci.*"),
    manifests=any_of("go.mod"),
    lock_files=any_of("go.sum"),
    project_files={any_of("go.mod"): _SUFFIXES},
    grammars={".go": "tree_sitter_go:language"},
    parse_command=lambda _: "gofmt -e >/dev/null",
)
