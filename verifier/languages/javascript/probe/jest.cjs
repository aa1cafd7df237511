// A Jest reporter.
'use strict';
const { Report } = require('./channel.cjs');

module.exports = class {
  onRunStart() {
    this.report = new Report('jest');
  }

  onTestResult(_, { testFilePath, testExecError, testResults, failureMessage }) {
    if (testExecError) this.report.uncollected(testFilePath, failureMessage || testExecError.message);
    for (const { ancestorTitles, title, status, failureMessages } of testResults) {
      const ran = status === 'passed' || status === 'failed';
      const message = (failureMessages[0] || '').replace(/\n\s+at [^]*/, '');
      this.report.test(testFilePath, [...ancestorTitles, title], ran ? status : 'skipped', message);
    }
  }

  onRunComplete(_, { wasInterrupted }) {
    if (!wasInterrupted) this.report.end();
  }
};
