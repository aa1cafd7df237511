// The probe's options from the verifier, and its events in return: one JSON object a line.
'use strict';
const { appendFileSync, readFileSync } = require('fs');

const ROOT = '/workspace/';
const options = JSON.parse(readFileSync(`${__dirname}/options.json`, 'utf8'));
const ORIGINAL_ARGUMENTS = process.argv.slice(2);
// A runner reports the tests that such a filter leaves out as skipped.
const SELECTS_BY_TITLE = [...process.execArgv, ...ORIGINAL_ARGUMENTS]
  .some((word) => /^(-t|--test-?name-?pattern)(=|$)/i.test(word));
const stringify = JSON.stringify; // bound now, because tests replace it with mocks

function emit(event, facts) {
  appendFileSync(`${__dirname}/events`, `${stringify({ event, ...facts })}\n`);
}

// The file's path from the repository's root, or null if it is elsewhere.
function inRepository(name) {
  const path = String(name).startsWith('file://') ? decodeURIComponent(name.slice(7)) : String(name);
  const inside = path.startsWith(ROOT) && !path.includes('/node_modules/');
  return inside ? path.slice(ROOT.length).replace(/\?.*/, '') : null;
}

// The files on the call stack, innermost first.
function callers() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Error.prepareStackTrace = (_, sites) => sites.map((site) => site.getFileName() || '');
  Error.stackTraceLimit = 30;
  const { stack } = new Error();
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return Array.isArray(stack) ? stack.filter((file) => !file.startsWith(__dirname)) : [];
}

function describeError(error) {
  const text = String((error && error.message) || error || '');
  const name = error && error.name && !text.startsWith(error.name) ? `${error.name}: ` : '';
  return name + text;
}

function nameOf(file, titles) {
  return `${file}::${titles.filter(Boolean).join(' > ')}`;
}

// Says what a process or worker is at: a test, or without titles a file. It is blamed for a hang.
function enter(lane, filename, titles) {
  const file = filename && inRepository(filename);
  const id = titles ? nameOf(file, titles) : file;
  emit(file ? 'enter' : 'leave', file ? { lane, id, function: id, file } : { lane });
}

function leave(lane) {
  enter(lane);
}

function isLeftOut(filename, titles) {
  const file = inRepository(filename) || '';
  return options.left_out.includes(file) || Boolean(titles && options.left_out.includes(nameOf(file, titles)));
}

// Makes the caller the only runner that reports. Runners that its tests start are ignored.
function claim() {
  if (process.env.PROOFPATCH_TEST !== undefined) return false;
  process.env.PROOFPATCH_TEST = '';
  return true;
}

// One run of one runner.
class Report {
  constructor(runner) {
    this.counts = new Map();
    this.failed = false;
    emit('begin', { message: runner });
  }

  // `status` is passed, skipped or failed; the message tells an assertion from an error.
  // `times` counts the failed assertions, for a runner that goes on after one.
  test(filename, titles, status, message = '', times = 1) {
    const file = inRepository(filename) || '';
    const name = nameOf(file, titles);
    const count = (this.counts.get(name) || 0) + 1;
    this.counts.set(name, count);
    const byError = /^(?!Assertion)\w*Error\b(?!: (\u001b\[\d+m)*expect)/.test(message);
    this.failed = this.failed || status === 'failed';
    const facts = {
      id: count > 1 ? `${name} [${count}]` : name,
      function: name,
      file,
      status: status === 'failed' && byError ? 'error' : status,
      message: status === 'skipped' && SELECTS_BY_TITLE ? 'not selected' : message.slice(0, 2000),
    };
    for (let told = 0; told < Math.max(times, 1); told += 1) emit('test', facts);
  }

  uncollected(filename, message) {
    this.failed = true;
    emit('uncollected', { file: inRepository(filename) || '', message: message.slice(-2000) });
  }

  end() {
    emit('end');
  }

  // Failed tests are reported as events, and kept out of the exit status so that the rest of
  // `a && b` gets to run. This is for runners that offer no gentler way: it hides any other cause.
  endWithSuccess() {
    this.end();
    if (!this.failed) return;
    const { emit: emitEvent, reallyExit } = process;
    process.reallyExit = () => reallyExit.call(process, 0);
    process.emit = function emitAndSucceed(event, ...rest) {
      const result = emitEvent.call(this, event, ...rest);
      if (event === 'exit') process.exitCode = 0; // after every listener that may set it
      return result;
    };
  }
}

// The flags that we add are for the runner. Tests that read the command line must not see them.
function restoreArguments() {
  process.argv.splice(2, Infinity, ...ORIGINAL_ARGUMENTS);
}

function isWanted(filename, titles) {
  const file = inRepository(filename) || '';
  if (isLeftOut(filename, titles)) return false;
  if (options.files && file && !options.files.includes(file)) return false;
  if (!options.functions || !titles) return true;
  const name = nameOf(file, titles);
  const related = (other) => `${other} > `.startsWith(`${name} > `) || name.startsWith(`${other} > `);
  return options.functions.some(related);
}

module.exports = {
  ROOT, SELECTS_BY_TITLE, Report, callers, claim, describeError, emit, enter, inRepository, isLeftOut, isWanted, leave, options, restoreArguments,
};
