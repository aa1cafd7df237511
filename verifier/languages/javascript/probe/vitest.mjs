// A Vitest reporter.
import { createRequire } from 'node:module';

const { Report, describeError, enter, inRepository, leave, options, restoreArguments } = createRequire(import.meta.url)('./channel.cjs');
const STATUS = { pass: 'passed', fail: 'failed' };

export default class {
  onInit(vitest) {
    restoreArguments();
    this.report = new Report('vitest');
    if (options.named && options.files) this.keepNamedFiles(vitest.projects || []);
  }

  keepNamedFiles(projects) {
    let kept = 0;
    const keep = (files) => {
      const wanted = files.filter((file) => options.files.includes(inRepository(file)));
      kept += wanted.length;
      return wanted;
    };
    for (const project of projects) {
      const { globTestFiles } = project;
      project.globTestFiles = async (...args) => {
        const found = await globTestFiles.apply(project, args);
        if (Array.isArray(found)) return keep(found); // in older versions
        return { ...found, testFiles: keep(found.testFiles), typecheckTestFiles: keep(found.typecheckTestFiles) };
      };
    }
    // Some versions tell no reporter of a run without files.
    process.once('exit', () => { if (!kept) this.onFinished(); });
  }

  // Only the file can be blamed for a hang: a worker that is busy sends no word of its test.
  onTestModuleQueued({ moduleId }) {
    enter(moduleId, moduleId);
  }

  onTestCaseResult({ module }) {
    this.onTestModuleQueued(module);
  }

  onTestModuleEnd({ moduleId }) {
    leave(moduleId);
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
