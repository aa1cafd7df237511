"""The one list of languages. To add a language, add it here."""

from verifier.languages.go.language import GO
from verifier.languages.javascript.language import JAVASCRIPT
from verifier.languages.jvm.language import JVM
from verifier.languages.language import BuiltInTests, Language
from verifier.languages.other import OTHER
from verifier.languages.python.language import PYTHON
from verifier.languages.rust.language import RUST
from verifier.patch.paths import suffix_of

# Where a project has several and nothing else decides, the earlier is its main one.
LANGUAGES = (PYTHON, JAVASCRIPT, GO, RUST, JVM, OTHER)

DETECTORS = {language.name: language.detector for language in LANGUAGES if language.detector}
COMPILED = {language.name for language in LANGUAGES if language.is_compiled}
MARKERS = {name for each in DETECTORS.values() for name in each.markers}
VERSION_FILES = {name for each in DETECTORS.values() for name in each.runtime.version_files}
RUNNERS = {runner.name: runner for language in LANGUAGES for runner in language.runners}
PROBES = {language.name: language.probe for language in LANGUAGES if language.probe}
STAND_INS = {runner for probe in PROBES.values() for runner in probe.stands_in_for.values()}
SHARED_FILES = {name: f for language in LANGUAGES for name, f in language.shared_files.items()}


def language_of(path: str) -> Language:
    suffix = suffix_of(path)
    return next((language for language in LANGUAGES if suffix in language.suffixes), OTHER)


def built_in_tests(path: str) -> BuiltInTests | None:
    inline = language_of(path).inline_tests
    return inline.built_in if inline else None
