"""Java, as the rest of the code sees it."""

from verifier.languages.language import Language
from verifier.patch.paths import any_of, names

_SUFFIXES = names(".java .kt .kts .scala .groovy")

JVM = Language(
    name="Java",
    suffixes=_SUFFIXES,
    test_names=any_of(""),
    test_settings=any_of("junit-platform.properties"),
    lint_settings=any_of("checkstyle.xml"),
    manifests=any_of("pom.xml build.gradle build.gradle.kts libs.versions.toml"),
    lock_files=any_of("gradle.lockfile"),
    project_files={any_of("pom.xml build.gradle build.gradle.kts"): _SUFFIXES},
    grammars={
        ".java": "tree_sitter_java:language",
        ".kt": "tree_sitter_kotlin:language",
        ".kts": "tree_sitter_kotlin:language",
        ".scala": "tree_sitter_scala:language",
    },
)
