// A node:test reporter.
'use strict';
const { Report, describeError, options } = require('./channel.cjs');

// Starts a report, and returns the handler for the runner's events.
function follow() {
  const report = new Report('node:test');
  const open = []; // the titles that lead to the current test
  const printed = new Map();
  const take = (type, data) => {
    if (type === 'test:stderr') printed.set(data.file, ((printed.get(data.file) || '') + data.message).slice(-4000));
    if (type === 'test:start') open.splice(data.nesting, Infinity, data.name);
    if (type !== 'test:pass' && type !== 'test:fail') return;
    const { error, type: kind } = data.details;
    const message = error ? describeError(error.cause || error) : '';
    if (data.nesting === 0 && data.file && data.file.endsWith(data.name) && data.line === 1 && data.column === 1) {
      // A file with no tests of its own, or one that crashed or left early, stands in for a test.
      const key = [...printed.keys()].find((name) => data.file.endsWith(name));
      if (error) report.uncollected(data.file, printed.get(key) || message);
      else report.test(data.file, ['(the file)'], 'passed');
    } else if (error ? kind !== 'suite' || error.failureType !== 'subtestsFailed' : kind !== 'suite') {
      const titles = [...open.slice(0, data.nesting), data.name];
      const status = data.skip || data.todo ? 'skipped' : (error && 'failed') || 'passed';
      report.test(data.file, titles, status, message);
    }
  };
  return { take, end: () => report.endWithSuccess() };
}

// This reporter takes the place of Node's, and the agent needs what was printed and thrown.
function forTheAgent(type, data) {
  if (type === 'test:stdout' || type === 'test:stderr') return data.message;
  const cause = type === 'test:fail' && data.details.error && data.details.error.cause;
  return cause && cause.stack ? `${data.name}: ${String(cause.stack).replace(/\n +at .*\bnode:.*/g, '')}\n` : '';
}

module.exports = async function* reporter(events) {
  const { take, end } = follow();
  for await (const { type, data } of events) {
    take(type, data);
    if (options.named) yield forTheAgent(type, data);
  }
  end();
};

// For the stream that `run()` returns, to which Node attaches no reporter.
module.exports.listenTo = (stream) => {
  const { take, end } = follow();
  for (const type of ['test:stderr', 'test:start', 'test:pass', 'test:fail']) stream.on(type, (data) => take(type, data));
  stream.once('end', end);
};
