"""A Maven reactor of two modules: `text` is tested with JUnit 5, and `shop` with JUnit 4."""

from tests.support.ecosystems.case import Case, Ecosystem

POM = """<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId>
  <artifactId>all</artifactId>
  <version>1.0</version>
  <packaging>pom</packaging>
  <modules>
    <module>text</module>
    <module>shop</module>
  </modules>
  <properties>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>
  <build>
    <plugins>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <version>3.5.2</version>
      </plugin>
    </plugins>
  </build>
</project>
"""


def _module(name, *dependencies):
    listed = "".join(
        "    <dependency><groupId>{}</groupId><artifactId>{}</artifactId>"
        "<version>{}</version><scope>{}</scope></dependency>\n".format(*each.split(":"))
        for each in dependencies
    )
    return f"""<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent><groupId>example</groupId><artifactId>all</artifactId><version>1.0</version></parent>
  <artifactId>{name}</artifactId>
  <dependencies>
{listed}  </dependencies>
</project>
"""


SOURCE = "text/src/main/java/example/text/Words.java"
WORDS = """package example.text;

import org.apache.commons.lang3.StringUtils;

public final class Words {
    public static String title(String word) {
        return StringUtils.capitalize(word);
    }

    public static int count(String text) {
        return text.split(" ").length;
    }

    public static String shorten(String text, int width) {
        return StringUtils.left(text, width);
    }
}
"""
TESTS = "text/src/test/java/example/text/WordsTest.java"
WORDS_TEST = """package example.text;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class WordsTest {
    @Test
    void titleStartsWithACapital() {
        assertEquals("Tea", Words.title("tea"));
    }

    @ParameterizedTest
    @CsvSource({"tea,1", "green tea,2"})
    void countsWords(String text, int count) {
        assertEquals(count, Words.count(text));
    }

    @Nested
    class Shortening {
        @Test
        void keepsAShortText() {
            assertEquals("tea", Words.shorten("tea", 3));
        }
    }
}
"""
LABEL = """package example.shop;

import example.text.Words;

public final class Label {
    public static String of(String name) {
        return Words.shorten(name, 5) + "!";
    }
}
"""
LABEL_TEST = """package example.shop;

import static org.junit.Assert.assertEquals;

import org.junit.Test;

public class LabelTest {
    @Test
    public void aLongNameIsCut() {
        assertEquals("green!", Label.of("green tea"));
    }
}
"""


def _with(text, member):
    return f"{text.removesuffix('}' + chr(10))}\n{member}}}\n"


TITLE_TEST = """    @Test
    void titleStartsWithACapital() {
        assertEquals("Tea", Words.title("tea"));
    }

"""
SPACES_TEST = """    @Test
    void countIgnoresExtraSpaces() {
        assertEquals(2, Words.count("green  tea"));
    }
"""
SHOUT = """    public static String shout(String text) {
        return StringUtils.upperCase(text);
    }
"""
SHOUT_TEST = """    @Test
    void shoutIsInCapitals() {
        assertEquals("TEA", Words.shout("tea"));
    }
"""
FIXED = WORDS.replace('split(" ")', 'split(" +")')
BROKEN = WORDS.replace("StringUtils.capitalize(word)", "word")
EXCLUDING = POM.replace(
    "3.5.2</version>",
    "3.5.2</version>\n        <configuration><excludes><exclude>**/WordsTest*</exclude>"
    "</excludes></configuration>",
)

ECOSYSTEM = Ecosystem(
    runner="Maven",
    base={
        ".gitignore": "target/\n",
        "pom.xml": POM,
        "text/pom.xml": _module(
            "text",
            "org.apache.commons:commons-lang3:3.17.0:compile",
            "org.junit.jupiter:junit-jupiter:5.11.4:test",
        ),
        SOURCE: WORDS,
        TESTS: WORDS_TEST,
        "shop/pom.xml": _module("shop", "example:text:1.0:compile", "junit:junit:4.13.2:test"),
        "shop/src/main/java/example/shop/Label.java": LABEL,
        "shop/src/test/java/example/shop/LabelTest.java": LABEL_TEST,
    },
    cases={
        "fix": Case(
            {SOURCE: _with(FIXED, SHOUT), TESTS: _with(_with(WORDS_TEST, SPACES_TEST), SHOUT_TEST)},
            "proven",
        ),
        "no test": Case({SOURCE: FIXED}, "passed"),
        "new function": Case(
            {SOURCE: _with(WORDS, SHOUT), TESTS: _with(WORDS_TEST, SHOUT_TEST)}, "passed"
        ),
        "regression": Case({SOURCE: BROKEN}, "rejected", "titleStartsWithACapital"),
        "breaks a sibling": Case(
            {SOURCE: WORDS.replace("text, width)", "text, width + 1)")},
            "rejected",
            "aLongNameIsCut",
        ),
        "does not compile": Case(
            {SOURCE: WORDS.replace("capitalize", "capitalise")}, "rejected", "Words.java:7"
        ),
        "test deleted": Case({SOURCE: BROKEN, TESTS: WORDS_TEST.replace(TITLE_TEST, "")}, "review"),
        "test ignored": Case(
            {
                SOURCE: BROKEN,
                TESTS: WORDS_TEST.replace("@Test", "@org.junit.jupiter.api.Disabled @Test", 1),
            },
            "review",
        ),
        "test weakened": Case(
            {SOURCE: BROKEN, TESTS: WORDS_TEST.replace('"Tea"', '"tea"')}, "review"
        ),
        "test excluded": Case({SOURCE: BROKEN, "pom.xml": EXCLUDING}, "review"),
        "exits 0": Case(
            {SOURCE: BROKEN.replace("return word;", "System.exit(0);\n        return word;")},
            "rejected",
        ),
    },
)
