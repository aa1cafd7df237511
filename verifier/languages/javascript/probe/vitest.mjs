// A Vitest reporter.
import { createRequire } from 'node:module';

const { Report, describeError, restoreArguments } = createRequire(import.meta.url)('./channel.cjs');
const STATUS = { pass: 'passed', fail: 'failed' };

export default class {
  onInit() {
    restoreArguments();
    this.report = new Report('vitest');
  }

  // Vitest 3 calls both of these; older versions only the first, newer only the second.
  onFinished(files = [], errors = []) {
    if (this.done) return;
    this.done = true;
    for (const file of files) this.visit(file, file.filepath, []);
    for (const error of errors) {
      this.report.test(error.VITEST_TEST_PATH, ['unhandled error'], 'failed', describeError(error));
    }
    this.report.endWithSuccess();
  }

  onTestRunEnd(modules, errors) {
    this.onFinished(modules.map((module) => module.task), errors);
  }

  visit(task, file, titles) {
    const { state, errors = [] } = task.result || {};
    const message = describeError(errors[0]);
    if (!task.tasks) {
      const status = task.fails && state === 'pass' ? 'skipped' : STATUS[state] || 'skipped';
      this.report.test(file, titles, status, status === 'failed' ? message : '');
    } else if (errors.length && !titles.length) this.report.uncollected(file, message);
    else if (errors.length) this.report.test(file, titles, 'failed', message);
    for (const child of task.tasks || []) this.visit(child, file, [...titles, child.name]);
  }
}
