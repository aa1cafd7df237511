// Asks each parser that the project has about the text on standard input. One yes is enough.
// Takes the file's path from the repository's root. Exits with 127 if there is no parser to ask.
'use strict';
const { createRequire, stripTypeScriptTypes } = require('module');
const vm = require('vm');

const file = require('path').resolve('/workspace', process.argv[1]);
const text = require('fs').readFileSync(0, 'utf8').replace(/^\uFEFF/, '').replace(/^#!.*/, '');
const isTyped = /\.[cm]?tsx?$/.test(file);

function installed(name) {
  for (const from of [file, `${process.cwd()}/`]) {
    try {
      return createRequire(from)(name);
    } catch {} // Not installed there.
  }
  return null;
}

// Each throws a syntax error, or returns whether it could judge this file.
const PARSERS = [
  function node() {
    if (isTyped || file.endsWith('.jsx')) return false;
    try {
      vm.compileFunction(text);
    } catch {
      new vm.SourceTextModule(text);
    }
    return true;
  },
  function typescript() {
    const ts = installed('typescript');
    if (!ts || !ts.createSourceFile) return false;
    const [first] = ts.createSourceFile(file, text, ts.ScriptTarget.Latest).parseDiagnostics;
    if (first) throw new SyntaxError(ts.flattenDiagnosticMessageText(first.messageText, ' '));
    return isTyped || /<[\w>]/.test(text); // It would let types pass in plain JavaScript.
  },
  function babel() {
    const core = installed('@babel/core');
    return Boolean(core && core.parseSync(text, { filename: file, sourceType: 'unambiguous' }));
  },
  function esbuild() {
    const tool = installed('esbuild');
    const loader = (isTyped && (file.endsWith('x') ? 'tsx' : 'ts')) || 'jsx';
    return Boolean(tool && tool.transformSync(text, { loader }));
  },
  function nodeWithTypes() {
    if (!isTyped || file.endsWith('x') || !stripTypeScriptTypes) return false;
    stripTypeScriptTypes(text, { mode: 'transform' });
    return true;
  },
];

const refusals = [];
for (const parse of PARSERS) {
  try {
    if (parse()) process.exit(0);
  } catch (error) {
    // A parser that cannot start, or that lacks a plugin for this dialect, has said nothing.
    const isRefusal = error.name === 'SyntaxError' || error.errors;
    if (isRefusal && !(parse.name === 'babel' && isTyped) && !/UNSUPPORTED/.test(error.code)) refusals.push(error);
  }
}
if (refusals.length) console.log(`SyntaxError: ${refusals[0].message}`);
process.exit(refusals.length ? 1 : 127);
