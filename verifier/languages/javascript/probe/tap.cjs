// In node-tap's runner, which starts a process for each file and reads the TAP that it prints.
// Its releases share little else, so this hooks the start of that process, and the parser that it feeds.
'use strict';
const { ChildProcess } = require('child_process');
const { existsSync, readFileSync, realpathSync } = require('fs');
const { resolve } = require('path');
const { inspect } = require('util');
const { Report, enter, inRepository, leave, options } = require('./channel.cjs');

// Stands for what is in no test: how the file's process ended, and what was thrown outside a test.
const THE_FILE = '(the file)';

function majorVersion(script) {
  const root = realpathSync(script).replace(/\/(bin|dist)\/(?!.*\/node_modules\/).*/, '');
  return parseInt(JSON.parse(readFileSync(`${root}/package.json`, 'utf8')).version, 10);
}

// In the process that the command starts. To measure coverage, it may start the runner anew.
function configure(script) {
  process.env.PROOFPATCH_TAP = '';
  const flags = ['--no-bail'];
  // A part of the suite would miss any threshold, and instrumented code has other lines.
  if (options.files || options.named || options.left_out.length || Object.keys(options.trace).length) {
    if (majorVersion(script) < 18) flags.push('--no-coverage');
    else Object.assign(process.env, { TAP_DISABLE_COVERAGE: '1', TAP_ALLOW_EMPTY_COVERAGE: '1' });
  }
  const end = process.argv.indexOf('--');
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...flags);
}

function explain({ name, diag }) {
  const { diff, found, wanted, tapCaught, type } = diag || {};
  if (tapCaught && !/^Assertion/.test(type)) return `${type || 'Error'}: ${name}`;
  const values = wanted === undefined ? '' : `expected: ${inspect(wanted)}\nactual: ${inspect(found)}`;
  return `AssertionError: ${name}\n${diff || values}`.trim();
}

// Gathers the points that a parser reads. Those that close a subtest get its points as `inner`.
function pointsOf(parser) {
  const points = [];
  let inner;
  parser.on('child', (child) => { inner = pointsOf(child); });
  parser.on('assert', (point) => {
    const skipped = Boolean(point.skip || point.todo);
    // Older releases leave the time in a name that has a "#".
    const name = String(point.name || '').replace(/# time=[\d.]+m?s\s*$/, '').trim();
    points.push({ name, diag: point.diag, skipped, failed: !point.ok && !skipped, inner });
    inner = undefined;
  });
  return points;
}

const isTest = (point) => point.inner || point.skipped;
const isMishap = ({ failed, inner, diag }) => failed && !inner && diag && (diag.tapCaught || diag.expired || diag.signal);

// A test answers for its own assertions. Each subtest is a test too.
function* testsOf(point, parents) {
  const titles = [...parents, point.name];
  const inner = point.inner || [];
  const failures = inner.filter((each) => each.failed && !each.inner).map(explain);
  if (point.failed && !inner.some((each) => each.failed)) failures.push(explain(point));
  yield { titles, failures, skipped: point.skipped };
  for (const each of inner.filter(isTest)) yield* testsOf(each, titles);
}

function reportFile(report, file, points, badEnd) {
  const mishaps = points.filter(isMishap).map(explain);
  if (badEnd) mishaps.push(badEnd);
  // Outside a test, each assertion is one.
  const tests = points.filter((point) => !isMishap(point)).flatMap((point) => [...testsOf(point, [])]);
  if (mishaps.length && !tests.length) return report.uncollected(file, mishaps.join('\n'));
  tests.push({ titles: [THE_FILE], failures: mishaps, skipped: !tests.length });
  for (const { titles, failures, skipped } of tests) {
    const status = (skipped && 'skipped') || (failures.length ? 'failed' : 'passed');
    report.test(file, titles, status, failures.join('\n'), failures.length);
  }
}

// Returns a function that gives the points of the process so far, and what else was wrong about its end.
function follow(child, file) {
  let parser = {};
  let points = [];
  let printed = '';
  const { pipe } = child.stdout;
  child.stdout.pipe = function pipeAndFollow(destination, ...rest) {
    if (typeof destination.bailout === 'function') points = pointsOf(parser = destination);
    return pipe.call(this, destination, ...rest);
  };
  child.stderr.on('data', (data) => { printed = (printed + data).slice(-10000); });
  const badEnd = () => {
    if (child.killed) return 'Error: The test file timed out.';
    if (points.some((point) => point.failed)) return '';
    if (child.exitCode === 0) return parser.ok === false ? 'Error: The test file did not keep to its plan.' : '';
    return printed.replace(/\n +at .*/g, '').trim().slice(-1500) || `Error: The test file ended with ${child.signalCode || `status ${child.exitCode}`}.`;
  };
  return () => ({ file, points, badEnd: badEnd(), bailedOut: Boolean(parser.bailedOut) });
}

// Nothing if the process is for something else, such as a `--before` script.
function testFileOf({ args, cwd, envPairs }) {
  if (!envPairs.some((pair) => pair.startsWith('TAP_CHILD_ID='))) return undefined;
  const isPreloaded = (at) => /^(-r|--require|--import|--(experimental-)?loader)$/.test(args[at - 1]);
  return args.map((word) => resolve(cwd || '', word)).find((path, at) => inRepository(path) && existsSync(path) && !isPreloaded(at));
}

function attach(isWanted) {
  const { spawn } = ChildProcess.prototype;
  const running = new Map();
  let report;
  let isWhole = true;
  const finish = (child) => {
    if (!running.has(child)) return;
    const { file, points, badEnd, bailedOut } = running.get(child)();
    running.delete(child);
    isWhole = isWhole && !bailedOut;
    reportFile(report, file, points, badEnd);
    leave(file);
  };
  const end = () => {
    [...running.keys()].forEach(finish);
    if (isWhole) report.end();
  };
  ChildProcess.prototype.spawn = function spawnAndReport(given) {
    const file = testFileOf(given);
    if (!file) return spawn.call(this, given);
    if (!report) {
      report = new Report('tap');
      process.once('exit', end);
    }
    if (!isWanted(file)) return spawn.call(this, { ...given, file: '/bin/echo', args: ['echo', '1..0 # not selected'] });
    const [stdin, stdout, stderr, ...others] = given.stdio;
    const result = spawn.call(this, { ...given, stdio: [stdin, stdout, 'pipe', ...others], envPairs: [...given.envPairs, 'PROOFPATCH_TEST='] });
    if (stderr !== 'pipe') this.stderr.on('data', (data) => process.stderr.write(data));
    running.set(this, follow(this, file));
    enter(file, file);
    this.once('close', () => process.nextTick(finish, this)); // after tap's own listener
    // tap removes that listener from a process that it has to kill.
    this.once('exit', () => this.killed && setTimeout(finish, 1000, this).unref());
    return result;
  };
}

module.exports = { attach, configure };
