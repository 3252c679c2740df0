// Loaded into every Node.js process of a test run on a copy. Jest, Vitest and Mocha take no options
// from a variable that leaves their other options alone, so this adds to their arguments.
const { basename, join } = require("node:path");

// Deno loads it too, and may have no permission to read variables.
const folder = "Deno" in globalThis ? undefined : process.env.DEV_AGENT_REPORTS;
const program = basename(process.argv[1] ?? "").replace(/^_|\.[cm]?js$/g, "");
const file = join(folder ?? "", `${program}-${process.pid}`);
const options = {
  jest: ["--json", `--outputFile=${file}.json`, "--bail=0"],
  vitest: ["--reporter=default", "--reporter=json", `--outputFile.json=${file}.json`, "--bail=0"],
  mocha: ["--reporter=xunit", `--reporter-option=output=${file}.xml`, "--no-bail"],
};

if (folder && Object.hasOwn(options, program)) {
  // A runner that one of the tests starts is not asked.
  delete process.env.DEV_AGENT_REPORTS;
  const takesAValue = /^(--outputFile(\.\w+)?|--reporter|-R)$/;
  const clashes = /^(--outputFile(\.\w+)?|--reporter|-R|--bail|-b|--json)(=|$)/;
  const given = process.argv.splice(2);
  const isValue = (at) =>
    takesAValue.test(given[at - 1] ?? "") || (given[at - 1] === "--bail" && /^\d+$/.test(given[at]));
  const kept = given.filter((word, at) => !clashes.test(word) && !isValue(at));
  const end = kept.includes("--") ? kept.indexOf("--") : kept.length;
  process.argv.push(...kept.slice(0, end), ...options[program], ...kept.slice(end));
}
