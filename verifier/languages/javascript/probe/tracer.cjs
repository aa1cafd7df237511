// Which of the changed lines run, from V8's own counters, and whether a test reads them as text.
'use strict';
const fs = require('fs');
const { Session } = require('inspector');
const { dirname, resolve } = require('path');
const { MessagePort } = require('worker_threads');
const { ROOT, callers, emit, inRepository, options } = require('./channel.cjs');
const locate = require('./locate.cjs');

const { readFileSync } = fs;
const testFiles = new Set(options.test_files);
const told = new Set();

// A build may have compiled the tests to files that the tree does not hold.
function isTest(path) {
  return testFiles.has(path) || /(^|\/)(tests?|__tests__)\/|[._-](test|spec)\.[cm]?js$/.test(path || '');
}

// The one source file that a build's output was compiled from, by the source map beside it.
function compiledFrom(output, mapName) {
  try {
    const file = resolve(dirname(ROOT + output), mapName);
    const map = JSON.parse(readFileSync(file, 'utf8'));
    if (map.sources.length !== 1) return {};
    return { path: inRepository(resolve(dirname(file), map.sourceRoot || '', map.sources[0])), map };
  } catch {
    return {};
  }
}

function tell(event, facts) {
  const key = [event, ...Object.values(facts)].join();
  if (!told.has(key)) emit(event, { id: '*', ...facts });
  told.add(key);
}

function count({ path, words, end }, functions) {
  const ranges = functions.flatMap((fn, index) => {
    const isScript = index === 0 && fn.functionName === '' && fn.ranges[0].startOffset === 0;
    const nested = !(fn.ranges[0].endOffset > end || (isScript && fn.ranges[0].endOffset >= end));
    return fn.ranges.map((range) => ({ ...range, nested, size: range.endOffset - range.startOffset }));
  });
  ranges.reverse().sort((a, b) => a.size - b.size);
  for (const { line, offset } of words) {
    const range = ranges.find((r) => r.startOffset <= offset && offset < r.endOffset);
    if (range && range.count) tell('line', { path, line, nested: range.nested });
  }
}

function watchReads() {
  const watch = (owner, name) => {
    const original = owner[name];
    owner[name] = function readAndTell(file, ...rest) {
      const named = typeof file === 'string' || file instanceof URL;
      const path = named && inRepository(file instanceof URL ? file.href : resolve(file));
      const reader = path in options.trace && inRepository(callers()[0]);
      if (isTest(reader)) tell('read', { path: reader });
      else if (path in options.trace) tell('line', { path, line: 0, nested: false }); // a data file
      return original.call(this, file, ...rest);
    };
  };
  watch(fs, 'readFileSync');
  watch(fs, 'readFile');
  watch(fs.promises, 'readFile');
  require('module').syncBuiltinESMExports();
}

function start() {
  const session = new Session();
  const ask = (method, parameters) => {
    let answer;
    session.post(method, parameters, (_, result) => { answer = result; });
    return answer;
  };
  const scripts = new Map();
  let busy = false; // true in a process that runs tests, and does not only supervise them
  session.connect();
  session.on('Debugger.scriptParsed', ({ params: { scriptId, url, sourceMapURL } }) => {
    const loaded = inRepository(url);
    busy = busy || isTest(loaded);
    const built = loaded && !(loaded in options.trace) && /\.map$/.test(sourceMapURL);
    const { path, map } = built ? compiledFrom(loaded, sourceMapURL) : { path: loaded };
    if (!(path in options.trace)) return;
    const { scriptSource } = ask('Debugger.getScriptSource', { scriptId });
    // A runner that wraps or compiles the output again has moved what the map points at.
    if (built && scriptSource !== readFileSync(ROOT + loaded, 'utf8')) return tell('opaque', { path });
    const located = locate(readFileSync(ROOT + path, 'utf8'), scriptSource, new Set(options.trace[path]), map);
    if (!located) return tell('opaque', { path });
    scripts.set(scriptId, { path, ...located });
    new Set(located.words.map((word) => word.line)).forEach((line) => tell('runnable', { path, line }));
  });
  ask('Debugger.enable');
  ask('Debugger.setSkipAllPauses', { skip: true });
  ask('Profiler.enable');
  ask('Profiler.startPreciseCoverage', { callCount: true, detailed: true });

  const flush = () => {
    for (const { scriptId, url, functions } of (ask('Profiler.takePreciseCoverage') || { result: [] }).result) {
      const path = inRepository(url);
      if (scripts.has(scriptId)) count(scripts.get(scriptId), functions);
      const called = functions.some((fn) => fn.functionName && fn.ranges[0].count);
      if (path && called && !isTest(path)) tell('project', {});
    }
  };
  process.on('exit', flush);
  // V8 has one set of counters, which a runner's own coverage would reset and then switch off.
  const { post } = Session.prototype;
  Session.prototype.post = function flushAndPost(method, ...rest) {
    const competes = this !== session && /PreciseCoverage$/.test(method);
    if (competes) flush();
    post.call(this, method, ...rest);
    if (competes && /stop/.test(method)) ask('Profiler.startPreciseCoverage', { callCount: true, detailed: true });
  };
  // A pool kills its workers without warning, so they flush before each message to it.
  for (const [channel, name] of [[process, 'send'], [MessagePort.prototype, 'postMessage']]) {
    const send = channel[name];
    if (!send) continue;
    channel[name] = function flushAndSend(...args) {
      if (busy) flush();
      return send.apply(this, args);
    };
  }
  watchReads();
}

module.exports = { start };
