from functools import partial
from threading import Event

import pytest

from sandbox.errors import Cancelled, raise_if
from verifier.languages.grammars import parse_all
from verifier.languages.registry import LANGUAGES
from verifier.screening.suspects import suspected_errors

SOUND = {
    "a.c": "int f(void) { return g(1); }",
    "a.cpp": "int f() { return g<int>(1); }",
    "A.cs": "class A { int F() { return G(1); } }",
    "a.ex": "defmodule A do\n  def f, do: g(1)\nend",
    "a.go": "package a\nfunc f() int { return g(1) }",
    "A.java": "class A { int f() { return g(1); } }",
    "a.js": "const a = <b>{g(1)}</b>;",
    "a.kt": "fun f(): Int { return g(1) }",
    "a.lua": "local a = g(1)",
    "a.php": "<?php function f() { return g(1); }",
    "a.py": "type A[T] = g(1)",
    "a.rb": "def f\n  g(1)\nend",
    "a.rs": "fn f() -> u8 { g(1) }",
    "a.scala": "object A { def f = g(1) }",
    "a.sh": "f() { echo $(g $(1)); }",
    "a.swift": "func f() -> Int { return g(1) }",
    "a.ts": "const a = <T>g(1) satisfies T;",
    "a.tsx": "const a: B = <b>{g(1)}</b>;",
}


def test_every_grammar_takes_sound_code_and_finds_an_open_bracket(diff_of):
    sound = {path: f"{text}\n" for path, text in SOUND.items()}
    broken = {path: text.replace("(1)", "(1") for path, text in sound.items()}
    grammars = {suffix: name for each in LANGUAGES for suffix, name in each.grammars.items()}

    assert {grammars[path[1:]] for path in SOUND} == set(grammars.values())
    assert suspected_errors(diff_of({}, sound).files) == []
    found = suspected_errors(diff_of(sound, broken).files)
    assert {suspect.path for suspect in found if suspect.unpaired} == SOUND.keys()


def test_what_is_not_the_patchs_fault_is_not_suspected(diff_of):
    base = {"old.rs": "fn f() { let a = = 1; }\n"}
    changes = {
        "old.rs": base["old.rs"] + "fn g() {}\n",
        "macro.c": "API int f(void) NOEXCEPT WITH(a b) { EACH(x) { g(); } }\n",
        "tests/fixtures/broken.test.ts": "{{{",
        "tests/broken.go": "{{{",
    }
    assert suspected_errors(diff_of(base, changes).files) == []


def test_a_components_script_is_parsed_on_its_own_lines(diff_of):
    component = '<template>\n  <b>{{ a }} (</b>\n</template>\n<script lang="ts">\n%s\n</script>\n'
    changes = {
        "Sound.vue": component % "const a: number = 1;",
        "Broken.vue": component % "const a = f(1;",
        "de.ts": '<?xml version="1.0"?>\n<TS></TS>\n',
    }
    [suspect] = suspected_errors(diff_of({}, changes).files)

    assert (suspect.path, suspect.line, suspect.unpaired) == ("Broken.vue", 5, True)


def test_a_parser_is_not_waited_for_once_the_run_is_cancelled():
    cancelled = Event()
    cancelled.set()
    with pytest.raises(Cancelled):
        parse_all([("tree_sitter_go:language", b"package a")], partial(raise_if, cancelled))
