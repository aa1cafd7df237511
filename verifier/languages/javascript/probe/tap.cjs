// In node-tap's runner, which starts a process for each file and reads the TAP that it prints.
// Its releases share little else, so this hooks the start of that process, and the parser that it feeds.
'use strict';
const { ChildProcess } = require('child_process');
const fs = require('fs');
const { resolve } = require('path');
const { Report, emit, enter, inRepository, leave, options } = require('./channel.cjs');
const { pointsOf, reportFile } = require('./tap-points.cjs');

const RUNNER = /^(.*\/node_modules\/tap)\/(bin\/run\.js|dist\/\w+\/run\.mjs)$/;
const TAKES_A_VALUE = /^(-r|--require|--import|--(experimental-)?loader|--env-file)$/;

// In the process that the command starts. To measure coverage, it may start the runner anew.
function configure(script) {
  const [, installed] = RUNNER.exec(fs.realpathSync(script)) || [];
  if (!installed) return;
  process.env.PROOFPATCH_TAP = '';
  const flags = ['--no-bail'];
  // A part of the suite would miss any threshold, and instrumented code has other lines.
  if (options.files || options.named || options.left_out.length || Object.keys(options.trace).length) {
    if (parseInt(require(`${installed}/package.json`).version, 10) < 18) flags.push('--no-coverage');
    else Object.assign(process.env, { TAP_DISABLE_COVERAGE: '1', TAP_ALLOW_EMPTY_COVERAGE: '1' });
  }
  const end = process.argv.indexOf('--');
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...flags);
}

// The test file that a process is to run. There is none for a `--before` script, for example.
function testFileOf({ args, cwd, envPairs }) {
  if (!envPairs.some((pair) => pair.startsWith('TAP_CHILD_ID='))) return undefined;
  const isFile = (path) => inRepository(path) && fs.existsSync(path) && fs.statSync(path).isFile();
  return args.map((word) => resolve(cwd || '', word)).find((path, at) => isFile(path) && !TAKES_A_VALUE.test(args[at - 1]));
}

// What is wrong about the end of a file's process, beyond its failed points.
function exitError(child, parser, points, printed) {
  if (child.killed) return 'Error: The test file timed out.';
  if (child.signalCode) return `Error: The test file was ended by ${child.signalCode}.`;
  if (points.some((point) => point.failed)) return '';
  if (child.exitCode === 0) return parser.ok === false ? 'Error: The test file did not keep to its plan.' : '';
  return `Error: The test file exited with status ${child.exitCode}.\n${printed.replace(/\n +at .*/g, '').trim().slice(-1500)}`;
}

let started = 0;

// Starts a file's process. Returns the function that, after its end, reports it and says whether it bailed out.
function start(child, spawn, given, file) {
  // Not a pipe, whose end tap would wait for as long as any process that a test leaves behind.
  const errors = `${__dirname}/stderr-${process.pid}-${started += 1}`;
  const [stdin, stdout, , ...others] = given.stdio;
  const stdio = [stdin, stdout, fs.openSync(errors, 'a'), ...others];
  spawn.call(child, { ...given, stdio, envPairs: [...given.envPairs, 'PROOFPATCH_TEST='] });
  fs.closeSync(stdio[2]);
  let parser = {};
  let points = [];
  const { pipe } = child.stdout;
  child.stdout.pipe = function pipeAndFollow(destination, ...rest) {
    if (typeof destination.bailout === 'function') points = pointsOf(parser = destination);
    return pipe.call(this, destination, ...rest);
  };
  enter(file, file);
  return (report) => {
    const printed = fs.readFileSync(errors, 'utf8');
    fs.unlinkSync(errors);
    process.stderr.write(printed);
    reportFile(report, file, points, exitError(child, parser, points, printed));
    leave(file);
    return Boolean(parser.bailedOut);
  };
}

function attach(isWanted) {
  const { spawn } = ChildProcess.prototype;
  const running = new Map();
  let report;
  let bailedOut = false;
  const finish = (child) => {
    if (running.has(child) && running.get(child)(report)) bailedOut = true;
    running.delete(child);
  };
  const end = () => {
    [...running.keys()].forEach(finish);
    if (!bailedOut) report.end();
  };
  ChildProcess.prototype.spawn = function spawnAndReport(given) {
    const file = testFileOf(given);
    // A file of tape's is left to that runner's probe, which knows the names of its tests.
    if (!file || /(require\(|from )['"]tape['"]/.test(fs.readFileSync(file, 'utf8'))) return spawn.call(this, given);
    if (!report) {
      report = new Report('tap');
      process.once('exit', end);
    }
    emit('printed', { file: inRepository(file) });
    if (!isWanted(file)) return spawn.call(this, { ...given, file: '/bin/echo', args: ['echo', 'ok 1 - left out\n1..1'] });
    running.set(this, start(this, spawn, given, file));
    this.once('close', () => process.nextTick(finish, this)); // after tap's own listener
    // When tap has to kill a process, it removes every listener for "close".
    this.once('exit', () => this.killed && setTimeout(finish, 1000, this).unref());
    return 0;
  };
}

module.exports = { attach, configure };
