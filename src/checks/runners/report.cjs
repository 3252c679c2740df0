// Loaded into every Node.js process of a test run. Jest, Vitest and Mocha take no options from a
// variable that leaves their other options alone, so this adds to their arguments. It finds its
// folder by its own path, because Turborepo passes on NODE_OPTIONS and filters other variables.
const { existsSync, readFileSync } = require("node:fs");
const { basename, dirname, join } = require("node:path");

const program = basename(process.argv[1] ?? "").replace(/^_|\.[cm]?js$/g, "");
const report = join(dirname(__dirname), `${program}-${process.pid}`);
const reporting = {
  jest: ["--json", `--outputFile=${report}.json`, "--bail=0"],
  vitest: ["--reporter=default", "--reporter=json", `--outputFile.json=${report}.json`, "--bail=0"],
  mocha: ["--reporter=xunit", `--reporter-option=output=${report}.xml`, "--no-bail"],
};

/** Puts `options` after the program's own, less those for which `isDropped` holds. */
function addOptions(options, isDropped) {
  const kept = process.argv.splice(2).filter((...entry) => !isDropped(...entry));
  const end = kept.includes("--") ? kept.indexOf("--") : kept.length;
  process.argv.push(...kept.slice(0, end), ...options, ...kept.slice(end));
}

function clashesWithReporting(word, at, words) {
  const before = words[at - 1] ?? "";
  return (
    /^(--outputFile(\.\w+)?|--reporter|-R|--bail|-b|--json)(=|$)/.test(word) ||
    /^(--outputFile(\.\w+)?|--reporter|-R)$/.test(before) ||
    (before === "--bail" && /^\d+$/.test(word))
  );
}

/** The options that run only the selected tests. Nothing if this package has none of them. */
function selecting() {
  const file = join(__dirname, "selection.json");
  if (!existsSync(file)) return [];
  const { files, names, byName } = JSON.parse(readFileSync(file, "utf8"));
  if (program === "mocha") return names ? [`--grep=${names}`] : [];
  const own = files.filter((path) => path.startsWith(join(process.cwd(), "/")));
  if (own.length === 0) return files.length === 0 ? [] : undefined;
  const options = ["--passWithNoTests", ...(byName && names ? [`--testNamePattern=${names}`] : [])];
  if (program === "vitest") return [...options, "--coverage.enabled=false", ...own];
  return [...options, "--coverage=false", ...own.map((path) => path.replace(/[^\w/]/g, "\\$&"))];
}

// Deno loads this too, and may have no permission to read variables.
if (!("Deno" in globalThis) && Object.hasOwn(reporting, program)) {
  // A runner that one of the tests starts is not asked.
  const others = (process.env.NODE_OPTIONS ?? "").replace(/--require "[^"]*report\.cjs"/, "");
  process.env.NODE_OPTIONS = others;
  const selection = selecting();
  if (!selection) process.exit(0);
  const isReplaced = (word) => selection.length > 0 && /^--(coverage|passWithNoTests)$/.test(word);
  addOptions(
    [...reporting[program], ...selection],
    (...entry) => clashesWithReporting(...entry) || isReplaced(entry[0]),
  );
} else if (program === "turbo" && !process.argv.some((word) => word.startsWith("--continue"))) {
  const subcommands = ["boundaries", "daemon", "gen", "ls", "prune", "query"];
  if (!subcommands.includes(process.argv[2])) addOptions(["--continue"], () => false);
}
