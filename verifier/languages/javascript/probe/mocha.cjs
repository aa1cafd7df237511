// Follows Mocha's runner, in one process or with workers.
'use strict';
const { existsSync, realpathSync } = require('fs');
const { Report, claim, describeError, emit, enter, isLeftOut, leave, options, restoreArguments } = require('./channel.cjs');

const WORKER = 'PROOFPATCH_MOCHA_WORKER';
const isWorker = WORKER in process.env && /\/mocha\/lib\/nodejs\/worker\.c?js$/.test(process.argv[1]);
if (isWorker) delete process.env[WORKER];
const lane = `mocha ${process.pid}`;
let addedFlag = false;

function reportOn(runner) {
  const report = new Report('mocha');
  const tell = (status) => (test, error) => {
    const file = test.file || (test.parent && test.parent.file);
    report.test(file, test.titlePath(), status, describeError(error));
  };
  runner.on('pass', tell('passed')).on('pending', tell('skipped')).on('fail', tell('failed'));
  runner.once('end', () => {
    report.end();
    runner.failures = 0; // which would become the exit status
  });
}

// For the process in which the tests run.
function steer(runner, isWanted) {
  const prune = (suite) => {
    suite.bail(false);
    suite.tests = suite.tests.filter((test) => isWanted(test.file, test.titlePath()));
    return suite.suites.reduce((sum, child) => sum + prune(child), suite.tests.length);
  };
  const count = prune(runner.suite);
  if (!isWorker) emit('collected', { count });
  // Outside a test, it is one of the file's hooks that runs.
  const enterFile = ({ file }) => enter(lane, file);
  runner.on('test', (test) => enter(lane, test.file, test.titlePath()));
  runner.on('suite', enterFile).on('test end', enterFile).on('suite end', () => leave(lane));
}

// Returns what to do to each of Mocha's modules as it is loaded.
function hooks(isWanted) {
  let runsHere = false;
  const attachToRunner = (exported) => {
    const Runner = exported.Runner || exported;
    const { run } = Runner.prototype;
    Runner.prototype.run = function runAndReport(...args) {
      // A worker runs one file after another. A run inside one of those is a test's own.
      if (isWorker ? runsHere : !claim()) return run.apply(this, args);
      runsHere = true;
      this.once('end', () => { runsHere = false; });
      steer(this, isWanted);
      if (!isWorker) reportOn(this);
      return run.apply(this, args);
    };
  };
  const attachToWorkers = (exported) => {
    const { prototype } = exported.ParallelBufferedRunner || exported;
    const { run } = prototype;
    prototype.run = function runAndReport(callback, given) {
      if (!claim()) return run.call(this, callback, given);
      process.env[WORKER] = '';
      reportOn(this);
      emit('parallel');
      // Mocha would count the host's CPUs.
      const jobs = given.options.jobs || Number(process.env.PROOFPATCH_CPUS) || undefined;
      const files = given.files.filter((file) => isWanted(require('path').resolve(file)));
      return run.call(this, callback, { files, options: { ...given.options, jobs } });
    };
  };
  const attachToLoading = (exported) => ['loadFiles', 'loadFilesAsync'].forEach((name) => {
    const { prototype } = exported.Mocha || exported;
    const load = prototype[name];
    prototype[name] = load && function followAndLoad(...args) {
      if (isWorker ? runsHere : process.env.PROOFPATCH_TEST !== undefined) return load.apply(this, args);
      if (addedFlag) restoreArguments();
      const resolve = (file) => require('path').resolve(file);
      this.files = this.files.filter((file) => !isLeftOut(resolve(file)));
      this.suite.on('pre-require', (_, file) => enter(lane, file && resolve(file))).on('post-require', () => leave(lane));
      return load.apply(this, args);
    };
  });
  const found = { runner: attachToRunner, mocha: attachToLoading, 'nodejs/parallel-buffered-runner': attachToWorkers };
  return Object.fromEntries(Object.entries(found).flatMap(([name, hook]) => ['js', 'cjs'].map((suffix) => [`/mocha/lib/${name}.${suffix}`, hook])));
}

function keepInOneProcessUnlessWorthIt(script) {
  // A version without workers refuses the flag.
  const hasWorkers = existsSync(realpathSync(script).replace(/bin\/[^/]+$/, 'lib/nodejs'));
  addedFlag = hasWorkers && !options.parallel && !process.argv.includes('--');
  if (addedFlag) process.argv.push('--no-parallel');
}

module.exports = { hooks, isWorker, keepInOneProcessUnlessWorthIt };
