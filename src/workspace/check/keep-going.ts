// Rewrites a check that stops at its first failure as steps that all run, so that an old failure hides no new one.
import { posix } from "node:path";
import { isObject } from "../../base/json.ts";
import { quoteWord } from "../../base/quote-word.ts";
import { leadsToAction, type ReadVersions, withoutReleaseBuilds } from "./acting-scripts.ts";
import { parseManifest, withoutWatching } from "./node-command.ts";

/** A part of an `a && b` list that has no other operator, substitution or comment. */
const PART = /(?:[^'"\\&;|()`<\n#]|'[^']*'|"[^"\\`]*"|(?<=>)&\d)+/g;
const VARIABLES = /^(?:cross-env )?(?:\w+=\S* +)*/;
/** What only judges the files. Any other part may prepare or guard the rest, which then must not run after it fails. */
const JUDGES = [
  /^(npx |(uv|poetry) run |python3? -m )?(tsc|eslint|biome|prettier|standard|xo|jest|vitest|mocha|ava|tap|pytest|unittest|mypy|pyright|ruff|flake8|pylint|rspec|rubocop|phpunit|ctest|shellcheck)( |$)/,
  /^(npm|pnpm|yarn|bun|deno)( run)?( -\S+)* (test|lint|check|type-?check)(:(unit|types?|lint|js|ts|css))?( |$)/,
  /^((cargo|go|dotnet) (test|check|clippy|fmt|vet)|(cargo|go) build)( |$)/,
  // Each word that is no flag is a target, and any other target may act on something.
  /^(make|mvn|gradle|\.\/mvnw|\.\/gradlew)( -\S+)*( (test|lint|check|type-?check|verify)( -\S+| \w+=\S*)*)+( 2>&1)?$/,
  /^node --(test|check)( |$)/,
  /^((node|tsx|python3?|sh|bash|ruby) |\.\/)((\S*\/)?(tests?|spec)\/\S+|(\S*[/._-])?(tests?|spec|lint|check)\d*\.\w+|(\S*\/)?test[_-]\w+\.\w+)( |$)/,
];
/** A part with one of these words is no judge, whatever else its name says, as `./deploy-test.sh` shows. */
const ACTS =
  /(?<![a-z])(deploy|publish|release|upload|push|install|clean|reset|drop|migrat|seed|set-?up|tear-?down|guard|db|database|env|prod|staging|live|smoke|e2e)/i;
/** For each runner, how its command is changed to go on after a failure. */
const FLAGS: [runner: RegExp, replacement: string][] = [
  [/(\b(?:jest|vitest|mocha)\b.*?) (?:--bail(?:[= ]\d+)?|-b)(?= |$)/, "$1"],
  [/(\b(?:ava|rspec)\b.*?) --fail-fast(?:=\d+)?(?= |$)/, "$1"],
  [/(\b(?:go test|unittest)\b.*?) --?failfast(?= |$)/, "$1"],
  [/^(?!.*(?: -- |--maxfail=0))(?:\S+ run |python3? -m )?pytest(?: .*)?$/, "$& --maxfail=0"],
  [/^(?!.*--no-fail-fast)cargo test\b/, "$& --no-fail-fast"],
  [/^(?!.* (?:-k|--keep-going)\b)make(?= )/, "$& --keep-going"],
  [/^(?!.* (?:-f(?:ae|n|f)|--fail-))(?:mvn|\.\/mvnw)(?= )/, "$& --fail-at-end"],
  [/^(?!.* --continue)(?:gradle|\.\/gradlew)(?= )/, "$& --continue"],
];
const RUNS_TEST_SCRIPT = /^(?:cd '?(?:\.\/)?([\w/-]+)'? && )?((?:npm|pnpm|yarn)(?: run)? test|bun run test)$/;

/** Returns `null` if the commands go on after a failure already, or cannot safely be made to. */
export async function keepGoingSteps(commands: readonly string[], read: ReadVersions): Promise<string[] | null> {
  const split = (await Promise.all(commands.map((command) => stepsOf(command, "", read)))).flat();
  const steps = (await Promise.all(split.map((step) => scriptStepsOf(step, read)))).flat();
  return steps.join("\n") === commands.join("\n") ? null : steps;
}

/** One step for each of the judging parts at the end. Each step begins with all the parts that come before those. */
async function stepsOf(command: string, start: string, read: ReadVersions): Promise<string[]> {
  const raw = command.match(PART) ?? [];
  if (raw.join("&&") !== command) return [command];
  const parts = raw.map((part) => part.trim());
  const folder = posix.join(start, ...parts.map((part) => /^cd ['"]?(.*?)['"]?$/.exec(part)?.[1] ?? ""));
  const judges = await Promise.all(
    parts.map(async (part) => isNamedAsJudge(part) && !(await leadsToAction(part, folder, read))),
  );
  const first = judges.lastIndexOf(false) + 1;
  const steps = parts.slice(first).map((part) => [...parts.slice(0, first), withKeepGoingFlag(part)].join(" && "));
  return steps.length === 0 || steps[0] === parts.join(" && ") ? [command] : steps;
}

function isNamedAsJudge(part: string): boolean {
  const command = part.replace(VARIABLES, "");
  return !ACTS.test(withoutReleaseBuilds(command)) && JUDGES.some((judge) => judge.test(command));
}

function withKeepGoingFlag(part: string): string {
  const [variables = ""] = VARIABLES.exec(part) ?? [];
  return variables + FLAGS.reduce((text, [runner, to]) => text.replace(runner, to), part.slice(variables.length));
}

async function scriptStepsOf(step: string, read: ReadVersions): Promise<string[]> {
  const [, folder = "", runner] = RUNS_TEST_SCRIPT.exec(step) ?? [];
  if (!runner) return [step];
  const [script = "", other] = (await read(posix.join(folder, "package.json"))).map(wholeTestScriptOf);
  // Work that changes the script may rightly remove what a part of it needs.
  const steps = script === other ? await stepsOf(script, folder, read) : [script];
  return steps[0] === script
    ? [step]
    : steps.map((one) => `${step.slice(0, -runner.length)}npm exec -c ${quoteWord(one)}`);
}

function wholeTestScriptOf(manifest: string): string {
  const { scripts } = parseManifest(manifest);
  const all = isObject(scripts) ? [scripts.pretest, scripts.test, scripts.posttest] : [];
  return withoutWatching(all.filter((script) => script && typeof script === "string").join(" && "));
}
