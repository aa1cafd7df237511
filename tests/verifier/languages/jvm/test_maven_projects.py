import shlex

import pytest

from sandbox.recipe import Runtime
from tests.support.ecosystems import maven as sample
from tests.support.repos import edit
from verifier.checks.four_trees.trees import mix
from verifier.languages.file_kinds import is_test
from verifier.languages.jvm import declarations
from verifier.languages.jvm.maven.sections import read_dependencies, read_sections

BASE = sample.ECOSYSTEM.base
WRAPPER = ".mvn/wrapper/maven-wrapper.properties"


def pom(inside=""):
    return f"<project><artifactId>a</artifactId>{inside}</project>"


def level(version):
    return pom(
        f"<properties><jdk>{version}</jdk></properties><build><plugins><plugin>"
        "<artifactId>maven-compiler-plugin</artifactId>"
        "<configuration><source>${jdk}</source></configuration></plugin></plugins></build>"
    )


def workflow(versions, command="./mvnw -B verify"):
    return {
        ".github/workflows/ci.yml": f"""
jobs:
  test:
    runs-on: ubuntu-latest
    strategy: {{matrix: {{java: [{versions}]}}}}
    steps:
      - uses: actions/setup-java@v4
        with: {{java-version: "${{{{ matrix.java }}}}"}}
      - run: {command}
"""
    }


@pytest.mark.parametrize(
    ("files", "versions"),
    [
        ({}, ("17",)),
        ({"pom.xml": level("1.5")}, ("8",)),
        ({"pom.xml": level("1.6"), **workflow("8, 11, 17")}, ("11",)),
        ({"pom.xml": level("19")}, ("21",)),
        ({"pom.xml": level("21"), ".java-version": "11"}, ("21",)),
        ({".java-version": "1.8"}, ("8",)),
        ({".java-version": "temurin64-21.0.2"}, ("21.0.2", "21")),
        ({".sdkmanrc": "java=11.0.25-tem"}, ("11.0.25", "11")),
        ({".travis.yml": "jdk:\n - openjdk7\n - oraclejdk8"}, ("8",)),
        (workflow("8, 24, 25, 27-ea", "mvn --batch-mode"), ("25",)),
        (workflow("14"), ("17",)),
    ],
)
def test_the_jdk_is_the_declared_one_that_can_compile_the_project(project, files, versions):
    assert Runtime("java", versions) in project({"pom.xml": pom(), **files}).recipe.runtimes


def test_a_reactor_is_one_project_with_its_wrappers_maven(projects):
    address = "distributionUrl=https://example.com/apache-maven-3.8.4-bin.zip"
    (found,) = projects({**BASE, WRAPPER: address})
    assert found.needs == {"text", "shop"}
    assert found.commands["test"] == "mvn -B -Dproofpatch.skip=linters,extras test"
    assert Runtime("maven", ("3.8.4", "3.8", "3.9")) in found.recipe.runtimes
    compile(found.recipe.scripts["maven-setup"], "maven-setup", "exec")
    assert "class Extension" in found.recipe.scripts["maven-setup"]

    shaded = BASE["text/pom.xml"].replace(
        "<dependencies>", "<!-- maven-shade-plugin --><dependencies>"
    )
    assert projects({**BASE, "text/pom.xml": shaded})[0].commands["test"].endswith(" package")


def test_set_up_fetches_for_the_policys_own_command(project):
    found = project(BASE, checks={"test": "./mvnw -Pfast verify && echo done"})
    assert shlex.split(found.recipe.setup[-1])[2:4] == ["-Pfast verify", "--optional"]
    # Nothing is known of what a makefile needs, so no download may fail the set-up.
    found = project(BASE, checks={"test": "make test"})
    assert shlex.split(found.recipe.setup[-1])[2] == "--optional"


def test_surefires_settings_move_with_the_tests_and_the_rest_with_the_source(checkpoint):
    hiding = (
        sample.EXCLUDING.replace("**/WordsTest*", "${hidden}")
        .replace("<properties>", "<properties><skipTests>true</skipTests><hidden>W*</hidden>")
        .replace(">17<", ">21<")
    )
    base = edit(checkpoint, None, BASE)
    trees = mix(checkpoint, base, edit(checkpoint, base, {"pom.xml": hiding}), "mvn test", ".")
    old, new = (checkpoint.read(t, "pom.xml").decode() for t in (trees.old_tests, trees.new_tests))
    assert ">21<" in old and "3.5.2" in old and not read_sections(old) and "hidden" not in old
    assert ">17<" in new and read_sections(new) == read_sections(hiding)
    assert len(read_sections(hiding)) == 3


def test_only_what_is_installed_counts_as_a_change_of_dependencies():
    def changes(before, after):
        return read_dependencies(before.encode()) != read_dependencies(after.encode())

    module = BASE["text/pom.xml"]
    assert changes(module, module.replace("3.17.0", "3.18.0"))
    assert changes(sample.POM, sample.POM.replace("3.5.2", "3.5.3"))
    assert not changes(module, module.replace(">1.0<", ">1.1<"))
    assert not changes(
        sample.POM, sample.EXCLUDING.replace("<modules>", "<name>S&oslash;</name><modules>")
    )
    with pytest.raises(ValueError, match="not XML"):
        read_dependencies(b"<project>")


def test_edited_tests_and_removed_methods_are_named(diff_of):
    tests = sample.WORDS_TEST.replace('"tea", 3', '"tea", 4').replace(
        'assertEquals("Tea"', '// why\n assertEquals("Tea"'
    )
    source = sample.WORDS.replace("public static int count", "private static int count")
    files = {f.path: f for f in diff_of(BASE, {sample.TESTS: tests, sample.SOURCE: source}).files}
    assert declarations.edited_tests(files[sample.TESTS]) == {
        f"{sample.TESTS}::Shortening::keepsAShortText"
    }
    assert declarations.removed_names(files[sample.SOURCE]) == {"Words.count"}


def test_the_source_set_decides_what_is_a_test():
    product = ("m/src/main/java/a/test/Rule.java", "src/main/java/a/RepeatedTest.java")
    tests = ("src/it/java/A.java", "src/jvmTest/kotlin/A.kt", "tests/a/src/main/java/A.java")
    assert not any(map(is_test, product)) and all(map(is_test, tests))
