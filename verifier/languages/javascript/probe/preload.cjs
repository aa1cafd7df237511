// Loaded into every Node process of a test command, and hooks into the runner that it turns out to be.
'use strict';
const Module = require('module');
const { isMainThread } = require('worker_threads');
const { ROOT, SELECTS_BY_TITLE, Report, callers, claim, describeError, emit, enter, inRepository, leave, options } = require('./channel.cjs');

const named = options.named && require('./named.cjs');
const hangingFiles = options.left_out.filter((name) => !name.includes('::'));
const isWanted = named ? named.isNamed : require('./channel.cjs').isWanted;

// Arguments that make Jest or Vitest run only what is wanted. They match a test by its full title.
function selection() {
  const escape = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  const title = (name) => escape(name.slice(name.indexOf('::') + 2)).replace(/ > /g, ' (> )?');
  // A runner takes only one such pattern.
  const hanging = options.left_out.filter((name) => name.includes('::')).map(title);
  const without = hanging.length ? `^(?!(${hanging.join('|')})$).*` : '';
  const only = options.functions ? `(${options.functions.map(title).join('|')})$` : '';
  const pattern = (without || only) && !SELECTS_BY_TITLE ? [`--testNamePattern=${without}${only}`] : [];
  if (named) pattern.push(...named.titleArguments());
  return { files: (options.files || []).map((file) => ROOT + file), pattern, escape };
}

function addArguments(first, last) {
  const unwanted = (word) => /^(--bail(=.*)?|-b|--watch(All)?)$/.test(word)
    || ((options.files || named) && /^--coverage(\.enabled)?(=true)?$/.test(word));
  const kept = process.argv.slice(2).filter((word) => !unwanted(word));
  const at = /^(run|watch)$/.test(kept[0]) ? 1 : 0;
  process.argv.splice(2, Infinity, ...kept.slice(0, at), ...first, ...kept.slice(at), ...last);
}

function attachToJest() {
  const { files, pattern, escape } = selection();
  const reporters = ['--reporters=default', `--reporters=${__dirname}/jest.cjs`];
  // Naming the files would add them to those that the command names, in every step of a chain.
  const others = `--testPathIgnorePatterns=^(?!(${files.map(escape).join('|')})$)`;
  const partial = options.files ? ['--coverage=false', '--passWithNoTests', others] : [];
  if (hangingFiles.length) partial.push(`--filter=${__dirname}/jest-filter.cjs`, ...(options.files ? [] : ['--passWithNoTests']));
  if (named && !options.files) partial.push('--coverage=false');
  // Jest starts no reporter if it finds none of the files.
  if (named) emit('attached');
  addArguments([], [...reporters, '--bail=0', ...partial, ...pattern]);
}

// Launchers such as react-scripts start Jest through its `run()`, with arguments of their own.
function attachToJestRun(exported) {
  const run = (given, ...rest) => {
    if (!claim()) return exported.run(given, ...rest);
    if (given) process.argv.splice(2, Infinity, ...given);
    attachToJest();
    return exported.run(process.argv.slice(2), ...rest);
  };
  return Object.create(exported, { run: { value: run, enumerable: true } });
}

function attachToVitest() {
  const { files, pattern } = selection();
  const reporters = ['--reporter=default', `--reporter=${__dirname}/vitest.mjs`];
  const partial = options.files || named ? ['--coverage.enabled=false', '--passWithNoTests'] : [];
  partial.push(...hangingFiles.map((file) => `--exclude=${(ROOT + file).replace(/[*?()[\]{}!]/g, '\\$&')}`));
  if (hangingFiles.length && !options.files) partial.push('--passWithNoTests');
  const bail = process.argv.indexOf('--bail');
  if (bail > 0) process.argv.splice(bail, 2);
  // These would add to the files that the command names. For the agent, the reporter filters those.
  addArguments(named ? [] : files, [...reporters, '--bail=0', '--watch=false', ...partial, ...pattern]);
}

function attachToAva(script) {
  const { files } = selection();
  const titles = (options.functions || []).map((name) => name.slice(name.indexOf('::') + 2).replace(/^!/, '*'));
  process.argv = process.argv.filter((word) => word !== '--fail-fast');
  const status = require('fs').realpathSync(script).replace(/(entrypoints\/)?cli\.m?js$/, 'lib/run-status.js');
  const wanted = named ? named.narrowAva(require('path').dirname(status)) : files;
  addArguments([...wanted, '--no-fail-fast', ...titles.map((title) => `--match=${title}`)], []);
  // This is loaded long before the first worker has started.
  import(status).then((loaded) => require('./ava.cjs')(loaded.default), () => {});
}

// Vitest's type tests make tsc write its cache among the installed packages, which are read-only.
function forgiveBuildCache() {
  const fs = require('fs');
  const { openSync } = fs;
  fs.openSync = function openOrDiscard(path, ...rest) {
    try {
      return openSync.call(this, path, ...rest);
    } catch (error) {
      if (error.code !== 'EROFS' || !String(path).endsWith('.tsbuildinfo')) throw error;
      return openSync.call(this, '/dev/null', ...rest);
    }
  };
}

function attachToTape(Results) {
  const { push, close } = Results.prototype;
  let report;
  let owner;
  let exitedEarly = false;
  const started = [];
  const follow = (test, file, titles) => {
    const skipped = test._skip || test._todo;
    if (!isWanted(file, titles)) {
      test._skip = true;
      // Or the output would list every other test of the suite as skipped.
      if (named) test.run = () => test._end();
      return;
    }
    let failure;
    test.on('test', (child) => follow(child, file, [...titles, child.name]));
    test.on('result', (result) => {
      if (typeof result !== 'object' || result.ok || result.skip || result.todo || failure) return;
      const { inspect } = require('util');
      const values = `\nexpected: ${inspect(result.expected)}\nactual: ${inspect(result.actual)}`;
      failure = result.name + ('expected' in result ? values : '');
    });
    // Reported at the end of the run, because an assertion can still fail after its test has ended.
    test.once('prerun', () => {
      started.push(() => [file, titles, skipped, failure]);
      enter('tape', file, titles);
    });
    test.once('end', () => leave('tape'));
  };
  const tell = () => {
    for (const state of started.splice(0)) {
      const [file, titles, skipped, failure] = state();
      report.test(file, titles, (failure && 'failed') || (skipped ? 'skipped' : 'passed'), failure);
    }
  };
  Results.prototype.push = function pushAndFollow(test) {
    if (!owner && claim()) {
      owner = this;
      report = new Report('tape');
      process.on('uncaughtExceptionMonitor', (error) => {
        const running = started.pop();
        tell();
        if (running) report.test(running()[0], running()[1], 'failed', describeError(error));
      });
    }
    if (this === owner) follow(test, callers().find(inRepository), [test.name]);
    return push.call(this, test);
  };
  Results.prototype.close = function closeAndReport() {
    if (this === owner) {
      tell();
      // A call to process.exit() also closes the results, with tests still waiting.
      if (!this.tests.length && !exitedEarly) report.endWithSuccess();
    }
    return close.call(this);
  };
  const { exit } = process;
  process.exit = (code) => {
    exitedEarly = exitedEarly || !process._exiting;
    return exit.call(process, code);
  };
}

// Launchers such as borp, and projects' own scripts, start node:test through its `run()`.
function attachToRun() {
  const api = require('node:test');
  const { run } = api;
  api.run = function runAndReport(...args) {
    const stream = run.apply(this, args);
    if (process.env.PROOFPATCH_TEST === undefined) require('./node-test.cjs').listenTo(stream);
    return stream;
  };
  Module.syncBuiltinESMExports();
}

// Up to version 20, `node --test DIR` finds the tests in there. Later ones run it as one module.
function searchDirectories() {
  const { existsSync, readdirSync, statSync } = require('fs');
  const isTest = (path) => /(^|\/)test(\/.*|-[^/]*)?\.[cm]?js$|[._-]test\.[cm]?js$/.test(path) && !path.includes('node_modules/');
  const search = (word) => {
    if (!existsSync(word) || !statSync(word).isDirectory()) return [word];
    const directory = word.replace(/\/+$/, '');
    const found = readdirSync(word, { recursive: true }).map((name) => `${directory}/${name}`).filter(isTest);
    return found.length && !found.includes(`${directory}/index.js`) ? found : [word];
  };
  process.argv.push(...process.argv.splice(1).flatMap(search));
}

// A hook may return what the module is to export instead.
function whenLoaded(hooks) {
  const { _compile } = Module.prototype;
  Module.prototype._compile = function compileAndAttach(content, filename, ...rest) {
    const result = _compile.call(this, content, filename, ...rest);
    const ending = Object.keys(hooks).find((name) => String(filename).endsWith(name));
    if (ending) this.exports = hooks[ending](this.exports) || this.exports;
    return result;
  };
}

const script = process.argv[1] || '';
// The parent of a `node --test` run has no inspector, and runs no tests itself.
const supervises = process.execArgv.includes('--test') && !process.env.NODE_TEST_CONTEXT;
if (Object.keys(options.trace).length && !supervises) require('./tracer.cjs').start();
if (supervises && parseInt(process.versions.node, 10) > 20) searchDirectories();
if (/[/-]tsc(\.js)?$/.test(script)) forgiveBuildCache();
if (process.env.NODE_TEST_CONTEXT) {
  // One file of a `node --test` run, whose parent reports.
  if (process.env.PROOFPATCH_TEST === undefined && !isWanted(script)) process.exit(0);
  if (claim()) (named ? named.restartNodeTest : require('./node-test-file.cjs'))(script);
} else if (isMainThread && process.env.PROOFPATCH_MOCHA_WORKER !== undefined) {
  const mocha = require('./mocha.cjs');
  if (mocha.isWorker) whenLoaded(mocha.hooks(isWanted));
} else if (isMainThread && process.env.PROOFPATCH_TEST === undefined) {
  if (/\/(\.bin\/jest|bin\/jest\.js)$/.test(script) && claim()) attachToJest();
  else if (/\/(\.bin\/vitest|vitest\/vitest\.mjs)$/.test(script) && claim()) attachToVitest();
  else if (/\/(\.bin\/ava|ava\/(entrypoints\/)?cli\.m?js)$/.test(script) && claim()) attachToAva(script);
  else {
    if (/\/(\.bin\/tap|tap\/.+\/run\.m?js)$/.test(script)) require('./tap.cjs').configure(script);
    if (process.env.PROOFPATCH_TAP !== undefined && !process.env.TAP_CHILD_ID) require('./tap.cjs').attach(isWanted);
    const mocha = require('./mocha.cjs');
    if (/\/_?mocha(\.js)?$/.test(script)) mocha.keepInOneProcessUnlessWorthIt(script);
    if (!supervises && /node-test\.cjs/.test(process.env.NODE_OPTIONS)) attachToRun();
    whenLoaded({
      '/jest-cli/build/index.js': attachToJestRun,
      ...mocha.hooks(isWanted),
      '/tape/lib/results.js': attachToTape,
    });
  }
}
