"""Java and the JVM's other languages, as the rest of the code sees them."""

import posixpath
import re
import shlex

from verifier.languages.jvm import declarations, runners
from verifier.languages.jvm.gradle import layout
from verifier.languages.jvm.gradle import sections as scripts
from verifier.languages.jvm.maven import sections
from verifier.languages.jvm.syntax import READER
from verifier.languages.jvm.toolchain import DETECTOR
from verifier.languages.language import NO_PARSER, Language
from verifier.patch.paths import any_of, names

_SUFFIXES = names(".java .kt .kts .scala .groovy")


def _parse_command(path: str) -> str | None:
    """javac stops after parsing. That of JDK 8 cannot, and refuses the options with status 2."""
    if not path.endswith(".java"):
        return None
    name = shlex.quote(f"./{posixpath.basename(path)}")
    return f"""cd "$(mktemp -d)" && cat >{name} || exit {NO_PARSER}
said=$(javac -J-XX:TieredStopAtLevel=1 --limit-modules java.base -proc:none -encoding UTF-8 \\
  -XDshould-stop.ifError=PARSE -XDshould-stop.ifNoError=PARSE -Xmaxerrs 1 {name} 2>&1)
case $?:$said in
  0:*) ;;
  1:*preview*) exit {NO_PARSER} ;;
  1:*) printf '%s\\n' "$said" | head -n 1; exit 1 ;;
  *) exit {NO_PARSER} ;;
esac"""


JVM = Language(
    name="Java",
    suffixes=_SUFFIXES,
    test_names=any_of(""),
    test_settings=any_of("""pom.xml maven.config jvm.config junit-platform.properties testng*.xml
    build.gradle build.gradle.kts"""),
    lint_settings=any_of("checkstyle*.xml pmd*.xml spotbugs*.xml findbugs*.xml"),
    manifests=any_of(f"""pom.xml maven.config extensions.xml maven-wrapper.properties .java-version
    .sdkmanrc {layout.MANIFESTS}"""),
    lock_files=any_of(layout.LOCK_FILES),
    project_files={any_of("pom.xml build.gradle build.gradle.kts"): _SUFFIXES},
    shared_files={"pom.xml": sections.POM, **scripts.SHARED_FILES},
    is_package_list=layout.is_build_logic,
    names_files_after_classes=True,
    is_compiled=True,
    is_usually_built=lambda path: bool(re.search(r"(^|/)src/(main|commonMain|jvmMain)/", path)),
    detector=DETECTOR,
    runners=runners.RUNNERS,
    probe=runners.PROBE,
    edited_tests=declarations.edited_tests,
    prune=READER.prune,
    grammars={**READER.grammars, ".scala": "tree_sitter_scala:language"},
    parse_command=_parse_command,
    same_code=READER.same_code,
    is_code_hunk=READER.is_code_hunk,
    changed_code=READER.changed_code,
    removed_names=declarations.removed_names,
    dependency_reader=lambda path: (
        sections.read_dependencies
        if posixpath.basename(path) == "pom.xml"
        else scripts.dependency_reader(path)
    ),
)
