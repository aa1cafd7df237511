// Finds a source file's lines in the text that V8 runs, which may be wrapped or compiled.
'use strict';
const { SourceMap } = require('module');

const MAX_LINE_PAIRS = 9e6;

// For compiled text with no source map: pairs the lines in order, by the words that they share.
function align(original, compiled) {
  const wordsOf = (text) => text.split('\n').map((line) => (
    new Set(/^\s*(\/[/*]|\*)/.test(line) ? [] : line.match(/[\w$]+/g) || [])
  ));
  const [ours, theirs] = [wordsOf(original), wordsOf(compiled)];
  if (ours.length * theirs.length > MAX_LINE_PAIRS) return null;
  const likeness = (a, b) => {
    let shared = 0;
    for (const word of a) shared += b.has(word);
    return shared && shared * 3 >= a.size ? shared / (a.size + b.size - shared) : 0;
  };
  const best = [new Float32Array(theirs.length + 1)];
  ours.forEach((words, i) => {
    const row = new Float32Array(theirs.length + 1);
    theirs.forEach((other, j) => { row[j + 1] = Math.max(row[j], best[i][j + 1] + likeness(words, other)); });
    best.push(row);
  });
  const origins = theirs.map(() => []);
  for (let i = ours.length, j = theirs.length; i > 0 && j > 0;) {
    if (best[i][j] === best[i][j - 1]) j -= 1;
    else if (likeness(ours[--i], theirs[j - 1])) origins[j - 1].push(i);
  }
  return (line) => origins[line];
}

function mapped(payload) {
  const map = new SourceMap(payload);
  return (line, column) => {
    const entry = map.findEntry(line, column);
    return entry.generatedLine === line ? [entry.originalLine] : [];
  };
}

// The part of the text that came from the file, and a function from a position to its origins.
function mapping(original, text, beside) {
  if (beside) return { from: 0, end: text.lastIndexOf('//# sourceMappingURL='), origins: mapped(beside) };
  const inline = [...text.matchAll(/sourceMappingURL=data:[^,\n]+,([\w+/=]+)/g)].pop();
  const from = text.indexOf(original);
  if (from >= 0 && !inline) return { from, end: from + original.length, origins: (line) => [line] };
  if (!inline) return { from: 0, end: text.trimEnd().length - 3, origins: align(original, text) };
  return { from: 0, end: inline.index, origins: mapped(JSON.parse(Buffer.from(inline[1], 'base64').toString())) };
}

// The offset of each word of the wanted lines, and where the file's own code ends. Null if unknown.
// `map` is the text's source map, if that is a file of its own.
module.exports = function locate(original, text, wanted, map) {
  const { from, end, origins } = mapping(original.replace(/^\uFEFF/, '').replace(/^#!.*/, ''), text, map);
  if (!origins) return null;
  const words = [];
  let offset = from;
  text.slice(from, end).split('\n').forEach((line, index) => {
    for (const { index: column } of line.matchAll(/[\w$]+|['"`/]/g)) {
      for (const origin of origins(index, column)) {
        if (wanted.has(origin + 1)) words.push({ line: origin + 1, offset: offset + column });
      }
    }
    offset += line.length + 1;
  });
  return { words, end };
};
