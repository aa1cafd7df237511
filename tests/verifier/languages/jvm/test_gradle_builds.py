"""What is read from a Gradle build without running it."""

import pytest

from tests.support.ecosystems.gradle import ECOSYSTEM
from verifier.languages.jvm.gradle import sections
from verifier.languages.jvm.gradle.toolchain import jvm_options
from verifier.languages.jvm.scripts import gradle_setup

WRAPPER = "gradle/wrapper/gradle-wrapper.properties"


def test_a_build_of_several_projects_is_one_project(projects):
    other = {"tool/settings.gradle": "", "tool/src/test/java/example/ATest.java": ""}
    logic = {"buildSrc/src/main/groovy/lint.gradle": "plugins { id 'checkstyle' }"}
    root, tool = projects({**ECOSYSTEM.base, **other, **logic})
    assert (root.path, root.needs, tool.path) == (".", {"shop", "text"}, "tool")
    assert root.commands["test"] == "gradle test"
    assert root.commands["lint"] == "gradle --quiet --continue checkstyleMain"
    assert {"gradle/libs.versions.toml", *logic} <= set(root.recipe.manifests)


def test_set_up_fetches_for_the_policys_own_command(project):
    found = project(ECOSYSTEM.base, checks={"test": "./gradlew :text:check -Pfast 2>&1 | cat"})
    assert found.recipe.setup[-2].startswith("gradle-setup fetch ':text:check -Pfast' --optional")


@pytest.mark.parametrize(
    ("wrapper", "script", "runtimes"),
    [
        (None, "", {"java": "17", "gradle": "8"}),
        (None, "sourceCompatibility = JavaVersion.VERSION_25", {"java": "25", "gradle": "9"}),
        ("4.10.3", "sourceCompatibility = 1.8", {"java": "8", "gradle": "4.10 5.3"}),
        ("6.9", "targetCompatibility = '1.7'", {"java": "11", "gradle": "6.9 6.8"}),
        (
            "8.5",
            "JavaLanguageVersion.of(libs.versions.jdk.get())",
            {"java": "21", "gradle": "8.5 8.9"},
        ),
        ("8.10", "JavaLanguageVersion.of(25)", {"java": "17", "gradle": "8.10", "jdk25": "25"}),
        (
            "9.2.1",
            "jvmToolchain(11) // jvmToolchain(8)",
            {"java": "17", "gradle": "9.2", "jdk11": "11"},
        ),
    ],
)
def test_the_jdk_suits_both_gradle_and_the_source(project, wrapper, script, runtimes):
    files = {"build.gradle": script, "gradle/libs.versions.toml": '[versions]\njdk = "21"'}
    if wrapper:
        files[WRAPPER] = f"distributionUrl=https\\://example.org/gradle-{wrapper}-bin.zip"
    found = project(files).recipe.runtimes
    assert {each.name: " ".join(each.versions) for each in found} == runtimes


def test_the_builds_own_jvm_options_are_kept_unless_they_set_memory():
    properties = "org.gradle.jvmargs=-Xmx8g -XX:+UseG1GC -Da=b \\\n --add-opens m/p=ALL-UNNAMED"
    own, _, wanted = jvm_options(properties, 17).partition(' "-Dorg.gradle.jvmargs=')
    assert f'{own}"' == wanted
    assert {"-Da=b", "--add-opens=m/p=ALL-UNNAMED"} <= set(own.split())
    assert not {"-Xmx8g", "-XX:+UseG1GC"} & set(own.split())
    assert "--add" not in jvm_options(properties, 8)


BASE = """version = '1'
subprojects {
    dependencies { testImplementation 'a:b:1' } // test {
    tasks.withType(Test)
        .configureEach { systemProperty 'brace', "}" }
}
testing.suites.test { useJUnitJupiter('5.1'); targets.all { testTask.configure { x = 1 } } }
"""


@pytest.mark.parametrize(
    "settings",
    [
        BASE.replace("systemProperty", "exclude '**/A*'; systemProperty"),
        BASE.replace("x = 1", "x = 2"),
        BASE + "test.enabled = false",
        BASE + 'tasks.named<Test>("test") {\n  onlyIf { false }\n}\n',
        BASE + "sourceSets { test { java.exclude '**/A*' } }",
    ],
)
def test_test_settings_move_between_scripts_and_nothing_else_does(settings):
    def mixed(donor, onto):
        return sections.write_sections(sections.read_sections(donor), onto).decode()

    patch = settings.replace("a:b:1", "a:b:2")
    assert sections.read_sections(patch) != sections.read_sections(BASE)
    assert sections.read_sections(mixed(BASE, patch)) == sections.read_sections(BASE)
    assert "a:b:2" in mixed(BASE, patch)
    assert mixed(patch, BASE).split() == settings.split()


def test_only_what_may_be_installed_counts_as_a_dependency():
    def read(text):
        return sections.dependency_reader("build.gradle")(text.encode())

    assert read(BASE.replace("'1'", "'2' // next") + "test { failFast = true }") == read(BASE)
    assert read(BASE.replace("a:b:1", "a:b:2")) != read(BASE)
    assert read(BASE.replace("5.1", "5.2")) != read(BASE)


def test_set_up_names_a_missing_plugin_and_escapes_logins():
    missing = gradle_setup.missing_plugin
    assert missing("Plugin [id: 'a.b', version: '1'] was not found in any") == "a.b"
    assert missing("all files for configuration ':classpath'.\n > Could not find a:b:1.") == "a:b:1"
    assert missing("for configuration ':testCompileClasspath'.\n > Could not find a:b:1.") is None
    assert gradle_setup.properties_text({"a": " é\\"}) == "a=\\u0020\\u00e9\\u005c\n"
