// Selects the tests that the agent named. Unlike the verifier's ids, a name may be only a title.
'use strict';
const { readFileSync } = require('fs');
const { ROOT, SELECTS_BY_TITLE, inRepository, options } = require('./channel.cjs');

const escape = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
const namesIn = (file) => options.named.filter(({ files }) => !files || files.includes(file));

// Whether `titles` lead to a named test: the test itself, a part of it, or a test that holds it.
function isNamed(filename, titles) {
  const names = namesIn(inRepository(filename) || '');
  if (!titles) return names.length > 0;
  const path = titles.filter(Boolean).join(' > ');
  return names.some(({ pattern, title }) => new RegExp(pattern).test(path) || title.startsWith(`${path} > `));
}

// The titles that these files spell out, of tests and not of groups.
function testTitles(files) {
  const read = (file) => {
    try {
      return readFileSync(ROOT + file, 'utf8');
    } catch {
      return '';
    }
  };
  const calls = /\b(?:it|test)(?:\.(?:only|skip|concurrent))*\(\s*(['"`])(.+?)\1/g;
  return files.flatMap((file) => [...read(file).matchAll(calls)].map((found) => found[2]));
}

// A runner matches a test's titles joined by spaces, where "adds" is also the end of "never adds"
// and the start of "adds twice". The source tells which of those are other tests.
function patternOf({ files, title, words }, { groupsMatch }) {
  const tests = testTitles(files || options.test_files);
  const isTest = tests.some((test) => ` ${title}`.endsWith(` ${test}`) || title.endsWith(`::${test}`));
  const own = new RegExp(`^${words}$`);
  const inside = new RegExp(isTest ? ` ${words}$` : `(^| )${words}( |$)`);
  const others = tests.filter((test) => inside.test(test) && !own.test(test));
  // A test in the named group may repeat the group's title, so that must come before the test's.
  const rest = others.length ? `(${others.map(escape).join('|')})$` : '';
  if (isTest || groupsMatch) return `^${rest && `(?!(.* )?${rest})`}(.* )?${words}$`;
  return rest ? `(^| )${words} (.* )?${rest}|^(?!(.* )?${rest})(.* )?${words}( |$)` : `(^| )${words}( |$)`;
}

// One pattern for all of the names, or null if some file is wanted whole.
function titlePattern(names = options.named, runner = {}) {
  if (names.some(({ title }) => !title)) return null;
  return names.map((name) => patternOf(name, runner)).join('|');
}

// node:test reads its filter only as Node starts, so the file's process starts again with one.
function restartNodeTest(script) {
  let names = namesIn(inRepository(script) || '');
  if (SELECTS_BY_TITLE || names.some(({ title }) => !title)) return;
  const tests = testTitles([inRepository(script)]);
  const only = (name, title) => ({ ...name, title, words: escape(title) });
  names = names.map((name) => {
    const parts = name.title.split(/::| [>›] /);
    // A subtest exists only once its parent runs. Before version 22, groups are no part of a name.
    if (tests.includes(parts[0])) return only(name, parts[0]);
    if (parseInt(process.versions.node, 10) >= 22) return name;
    const last = parts.pop();
    return only(name, tests.includes(last) ? last : tests.find((test) => last.endsWith(` ${test}`)) || last);
  });
  const filter = `--test-name-pattern=${titlePattern(names, { groupsMatch: true })}`;
  const words = [filter, ...process.execArgv, ...process.argv.slice(1)];
  const { status } = require('child_process').spawnSync(process.execPath, words, { stdio: 'inherit' });
  process.exit(status === null ? 1 : status);
}

// AVA would add our files to those that the command names, so its own list is filtered instead.
// Returns the arguments that select the titles.
function narrowAva(library) {
  import(`${library}/scheduler.js`).then(({ default: scheduler }) => {
    const { failingTestsFirst } = scheduler;
    scheduler.failingTestsFirst = (files, ...rest) => failingTestsFirst.call(scheduler, files.filter((file) => isNamed(file)), ...rest);
  }).catch(() => {});
  const titles = options.named.map(({ title }) => title);
  return titles.every(Boolean) ? titles.map((title) => `--match=${title.replace(/^!/, '*')}`) : [];
}

// A runner takes one pattern, so the command's own becomes a part of ours.
function takeOwnPattern() {
  const at = process.argv.findIndex((word) => /^(-t|--test-?name-?pattern)(=|$)/i.test(word));
  if (at < 0) return '';
  const [flag, value] = process.argv.splice(at, process.argv[at].includes('=') ? 1 : 2);
  return `(?=.*(${value === undefined ? flag.slice(flag.indexOf('=') + 1) : value}))`;
}

// The arguments that make Jest or Vitest run only the named titles.
function titleArguments() {
  const pattern = titlePattern();
  return pattern ? [`--testNamePattern=^${takeOwnPattern()}.*(${pattern})`] : [];
}

module.exports = { isNamed, narrowAva, restartNodeTest, titleArguments };
