/** Ends a test run with one plain line that a CI system can read: "12 passed, 0 failed, 0 skipped". */
export default class TallyReporter {
  onTestRunEnd(modules) {
    const tests = modules.flatMap((module) => [...module.children.allTests()]);
    const count = (state) => tests.filter((test) => test.result().state === state).length;
    const unloadable = modules.filter((module) => module.errors().length > 0).length;
    console.log(`${count('passed')} passed, ${count('failed') + unloadable} failed, ${count('skipped')} skipped`);
  }
}
