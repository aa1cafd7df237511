// Keeps the files that hang out of a Jest run. An ignore pattern would replace the project's own.
'use strict';
const { isLeftOut } = require('./channel.cjs');

module.exports = async (paths) => {
  const kept = paths.filter((path) => !isLeftOut(path));
  // Jest 30 looks for the paths themselves, and earlier versions for objects.
  return { filtered: [...kept, ...kept.map((test) => ({ test }))] };
};
