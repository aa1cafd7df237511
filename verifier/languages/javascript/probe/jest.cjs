// A Jest reporter.
'use strict';
const { SELECTS_BY_TITLE, Report, enter, leave, options, restoreArguments } = require('./channel.cjs');

module.exports = class {
  onRunStart() {
    restoreArguments();
    this.report = new Report('jest');
  }

  onTestStart({ path }) {
    enter(path, path);
  }

  // A test is left out by a pattern of titles, and Jest takes only one of those.
  onTestCaseStart({ path }, { ancestorTitles, title }) {
    if (!SELECTS_BY_TITLE) enter(path, path, [...ancestorTitles, title]);
  }

  onTestCaseResult({ path }) {
    enter(path, path);
  }

  onTestResult({ path }, { testFilePath, testExecError, testResults, failureMessage }) {
    leave(path);
    if (testExecError) this.report.uncollected(testFilePath, failureMessage || testExecError.message);
    for (const { ancestorTitles, title, status, failureMessages } of testResults) {
      const ran = status === 'passed' || status === 'failed';
      const message = (status === 'todo' ? 'not selected' : failureMessages[0] || '').replace(/\n\s+at [^]*/, '');
      this.report.test(testFilePath, [...ancestorTitles, title], ran ? status : 'skipped', message);
    }
  }

  onRunComplete(_, results) {
    if (results.wasInterrupted) return;
    if (options.named) {
      // The agent reads Jest's own summary, which must still count the failures.
      this.report.endWithSuccess();
      return;
    }
    this.report.end();
    // Jest takes its exit status from these, and from other causes such as a coverage threshold.
    Object.assign(results, { numFailedTests: 0, numFailedTestSuites: 0, numRuntimeErrorTestSuites: 0 });
    if (this.report.failed && results.snapshot) results.snapshot.failure = false;
  }
};
