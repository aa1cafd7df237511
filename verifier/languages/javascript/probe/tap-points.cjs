// Turns the test points that node-tap's parser reads from one file into our results.
'use strict';
const { inspect } = require('util');

// Stands for what is in no test: how the file's process ended, and what was thrown outside a test.
const THE_FILE = '(the file)';

function explain({ name, diag }) {
  const { diff, found, wanted, tapCaught, type } = diag;
  if (tapCaught && !/^Assertion/.test(type)) return `${type || 'Error'}: ${name}`;
  const values = wanted === undefined ? '' : `expected: ${inspect(wanted)}\nactual: ${inspect(found)}`;
  return `AssertionError: ${name}\n${diff || values}`.trim();
}

// Gathers the points as the parser reads them. One that closes a subtest has its points as `inner`.
function pointsOf(parser) {
  const points = [];
  let inner = [];
  parser.on('child', (child) => { inner = pointsOf(child); });
  parser.on('assert', (point) => {
    // Older releases leave the time in a name that has a "#".
    const name = String(point.name || '').replace(/# time=[\d.]+m?s\s*$/, '').trim() || '(unnamed)';
    const skipped = point.skip || point.todo; // true, or the reason
    points.push({ name, diag: point.diag || {}, skipped, failed: !point.ok && !skipped, inner });
    inner = [];
  });
  return points;
}

// A point for something thrown, or for a time limit. No passing run has it, so it is no test.
const isInterruption = ({ failed, inner, diag }) => failed && !inner.length && (diag.tapCaught || diag.expired || diag.signal);

// Each assertion counts as a test, since tap goes on after one fails.
function reportPoint(report, file, parents, point) {
  const titles = [...parents, point.name];
  const failures = point.inner.filter((each) => each.failed);
  point.inner.filter((each) => !isInterruption(each)).forEach((each) => reportPoint(report, file, titles, each));
  if (point.skipped) report.test(file, titles, 'skipped', point.skipped === true ? '' : point.skipped);
  else if (!point.failed) report.test(file, titles, 'passed');
  else report.test(file, titles, 'failed', (failures.length ? failures : [point]).map(explain).join('\n'), failures.length);
}

function reportFile(report, file, points, exitError) {
  const errors = [...points.filter(isInterruption).map(explain), exitError].filter(Boolean);
  const tests = points.filter((point) => !isInterruption(point));
  if (errors.length && !tests.length) return report.uncollected(file, errors.join('\n'));
  tests.forEach((point) => reportPoint(report, file, [], point));
  const status = (errors.length && 'failed') || (tests.length ? 'passed' : 'skipped');
  return report.test(file, [THE_FILE], status, errors.join('\n'), errors.length);
}

module.exports = { pointsOf, reportFile };
