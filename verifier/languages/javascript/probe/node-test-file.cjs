// In the process of one file of a `node --test` run: says which test it is at, and skips those that hang.
// The parent cannot, since it holds a file's events back until the files before it have ended.
'use strict';
const { createHook } = require('async_hooks');
const { enter, isLeftOut, leave } = require('./channel.cjs');

const titlesOf = (test) => (test.parent ? [...titlesOf(test.parent), test.name] : []);

function follow(Test, file) {
  const { run } = Test.prototype;
  const running = [];
  const tell = () => enter(file, file, running[running.length - 1]);
  Test.prototype.run = function runAndTell(...args) {
    // Hooks and the root are tests too.
    if (this.constructor !== Test || !this.parent) return run.apply(this, args);
    const titles = titlesOf(this);
    if (isLeftOut(file, titles)) Object.assign(this, { fn() {}, skipped: true });
    running.push(titles);
    tell();
    return run.apply(this, args).finally(() => {
      running.splice(running.indexOf(titles), 1);
      tell();
    });
  };
}

module.exports = function attach(file) {
  enter(file, file);
  process.once('exit', () => leave(file));
  // Node does not export the class, but announces each test as an asynchronous resource.
  const hook = createHook({
    init(_, type, __, resource) {
      if (type !== 'Test' || typeof resource.run !== 'function') return;
      hook.disable();
      follow(resource.constructor, file);
    },
  }).enable();
};
