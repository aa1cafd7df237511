// Follows the events that AVA's workers send to its main process.
'use strict';
const { Report, describeError, options } = require('./channel.cjs');

const CRASHES = ['uncaught-exception', 'unhandled-rejection', 'internal-error', 'process-exit', 'worker-failed'];

function explain(error) {
  if (!error || !(error.type === 'ava' || error.avaAssertionError)) return describeError(error);
  const details = (error.formattedDetails || error.values || []).map(({ label, formatted }) => `${label}\n${formatted}`);
  // AVA wraps whatever a test throws in an assertion of its own.
  if (/^(Error thrown in|Rejected promise returned by) test/.test(error.message)) return `Error: ${details.join(' ').replace(/\s+/g, ' ')}`;
  return `AssertionError: ${[error.message, ...details].filter(Boolean).join('\n')}`;
}

module.exports = function attach(RunStatus) {
  const { emitStateChange } = RunStatus.prototype;
  const report = new Report('ava');
  const selected = new Set();
  const crashed = new Set();
  let cutShort = false;
  const take = ({ type, testFile, title, err, skip, todo, knownFailing }) => {
    if (type === 'selected-test') selected.add(testFile);
    if (type === 'selected-test' && (skip || todo)) report.test(testFile, [title], 'skipped');
    else if (type === 'test-passed') report.test(testFile, [title], knownFailing ? 'skipped' : 'passed');
    else if (type === 'test-failed' || type === 'hook-failed') report.test(testFile, [title], 'failed', explain(err));
    else if (type === 'interrupt') cutShort = true;
    else if (type === 'timeout') report.test(testFile, ['(timed out)'], 'failed', 'Error: AVA timed out.');
    else if (CRASHES.includes(type) && !crashed.has(testFile)) {
      crashed.add(testFile);
      const message = explain(err) || 'Error: The test file exited early.';
      if (selected.has(testFile)) report.test(testFile, ['unhandled error'], 'failed', message);
      else report.uncollected(testFile, message);
    }
  };
  RunStatus.prototype.emitStateChange = function emitAndReport(event) {
    take(event);
    return emitStateChange.call(this, event);
  };
  // No test runs in this process, so no test can make it exit early.
  process.once('exit', () => {
    if (cutShort) return;
    report.end();
    // AVA fails if nothing matches, and a later command of a chain may have the named tests.
    if (report.failed || (options.named && !selected.size)) process.exitCode = 0;
  });
};
