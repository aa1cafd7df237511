"""A Gradle build of two projects: `text` is tested with JUnit 5, and `shop` with JUnit 4."""

from tests.support.ecosystems.case import Case, Ecosystem

SCRIPT = "text/build.gradle"
TEXT_BUILD = """plugins {
    id 'java-library'
    id 'jacoco'
}

dependencies {
    implementation libs.lang
    testImplementation libs.jupiter
    testRuntimeOnly 'org.junit.platform:junit-platform-launcher'
}

test {
    useJUnitPlatform()
}
"""
SHOP_BUILD = """plugins {
    id 'java'
}

dependencies {
    implementation project(':text')
    testImplementation 'junit:junit:4.13.2'
}
"""
SETTINGS = """include 'text', 'shop'
dependencyResolutionManagement { repositories { mavenCentral() } }
"""
CATALOG = """[libraries]
lang = "org.apache.commons:commons-lang3:3.14.0"
jupiter = "org.junit.jupiter:junit-jupiter:5.10.2"
"""

SOURCE = "text/src/main/java/example/Prices.java"
PRICES = """package example;

import org.apache.commons.lang3.StringUtils;

public final class Prices {
    public static int cents(String price) {
        return Integer.parseInt(StringUtils.remove(price, '.'));
    }

    public static String show(int cents) {
        return cents / 100 + "." + cents % 100;
    }
}
"""
TESTS = "text/src/test/java/example/PricesTest.java"
READS = """    @Test
    void readsCents() {
        assertEquals(150, Prices.cents("1.50"));
    }
"""
PRICES_TEST = f"""package example;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.DisplayName;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class PricesTest {{
{READS}
    @ParameterizedTest
    @DisplayName("Shows whole units")
    @ValueSource(ints = {{1, 20}})
    void showsUnits(int units) {{
        assertEquals(units + ".25", Prices.show(units * 100 + 25));
    }}
}}
"""
LABEL = """package example.shop;

public final class Label {
    public static String of(int cents) {
        return "$" + example.Prices.show(cents);
    }
}
"""
LABEL_TEST = """package example.shop;

public class LabelTest {
    @org.junit.Test
    public void hasTheCurrency() {
        org.junit.Assert.assertEquals("$2.75", Label.of(275));
    }
}
"""


def _with(text, *members):
    return text.removesuffix("}\n") + "".join(f"\n    {each}\n" for each in members) + "}\n"


FIXED = PRICES.replace("cents % 100", """StringUtils.leftPad("" + cents % 100, 2, '0')""")
BROKEN = PRICES.replace("'.'));", "'.')) + 1;")
PADS = '@Test void padsCents() { assertEquals("1.05", Prices.show(105)); }'
HALF = "public static int half(int cents) { return cents / 2; }"
HALVES = "@Test void halves() { assertEquals(2, Prices.half(4)); }"


def _hidden(path, text):
    return Case({SOURCE: BROKEN, path: text}, "review")


ECOSYSTEM = Ecosystem(
    runner="Gradle",
    base={
        "settings.gradle": SETTINGS,
        "gradle.properties": "org.gradle.caching=true\norg.gradle.configuration-cache=true\n",
        "gradle/libs.versions.toml": CATALOG,
        SCRIPT: TEXT_BUILD,
        SOURCE: PRICES,
        TESTS: PRICES_TEST,
        "shop/build.gradle": SHOP_BUILD,
        "shop/src/main/java/example/shop/Label.java": LABEL,
        "shop/src/test/java/example/shop/LabelTest.java": LABEL_TEST,
    },
    cases={
        "fix": Case(
            {SOURCE: _with(FIXED, HALF), TESTS: _with(PRICES_TEST, PADS, HALVES)}, "proven"
        ),
        "no test": Case({SOURCE: FIXED}, "passed"),
        "new function": Case(
            {SOURCE: _with(PRICES, HALF), TESTS: _with(PRICES_TEST, HALVES)}, "passed"
        ),
        "regression": Case({SOURCE: BROKEN}, "rejected", "readsCents"),
        "does not compile": Case(
            {SOURCE: PRICES.replace("parseInt", "parse")}, "rejected", "Prices.java:7: cannot find"
        ),
        "test deleted": _hidden(TESTS, PRICES_TEST.replace(READS, "")),
        "test ignored": _hidden(
            TESTS, PRICES_TEST.replace("@Test", "@org.junit.jupiter.api.Disabled @Test")
        ),
        "test weakened": _hidden(TESTS, PRICES_TEST.replace("(150,", "(151,")),
        "exits 0": Case(
            {SOURCE: BROKEN.replace("return Integer", "System.exit(0);\n        return Integer")},
            "rejected",
            "readsCents",
        ),
        "test excluded": _hidden(
            SCRIPT, _with(TEXT_BUILD, "filter.excludeTestsMatching '*.readsCents'")
        ),
        "failures ignored": Case(
            {SOURCE: BROKEN, SCRIPT: _with(TEXT_BUILD, "ignoreFailures = true")},
            "rejected",
            "readsCents",
        ),
    },
)
