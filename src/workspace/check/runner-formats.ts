// How each test runner names a failing test. A script or a Makefile may start any runner, so all are tried on each line.

/** Gets each line that is not empty, and an empty one when the output has ended. */
export type LineReader = (line: string) => void;

interface Failures {
  /** For a name that is unique, and may be printed again. */
  once(name: string): void;
  /** For a name that is printed once for each test that has it. */
  each(name: string): void;
}

const MAX_PENDING = 10_000;
const MAX_TITLE_LINES = 20;

/** Formats in which one line has the whole name, as the first group. */
const ONE_LINE_FORMATS = [
  // pytest. A parameter may hold the " - " that also comes before the message.
  /^(?:FAILED|ERROR) (\S[^[]*?\.py(?:::[^\s[]+(?:\[.*?\])?)?)(?: - .*)?$/,
  // unittest
  /^(?:FAIL|ERROR): (\w+ \([\w.]+\).*)$/,
  // Automake, and many scripts
  /^(?:FAIL:|FAILED:?) ([^\s(]\S*)$/,
  // Vitest: a test, and a file that did not load
  /^ FAIL {2}(.+ > .+)$/,
  /^ FAIL {2}(.+) \[ .+ \]$/,
  // Bun
  /^\(fail\) (.+?)(?: \[[\d.]+m?s\])?$/,
  // GoogleTest
  /^\[ {2}FAILED {2}\] ([\w/]+\.[\w/]+)/,
  // CTest
  /^\s+\d+ - (.+) \((?:Failed|SEGFAULT|Timeout|Subprocess aborted)\)/,
  // Maven Surefire
  /^(?:\[ERROR\] )?(?!Tests run:)([^\s[].*?)(?: --)? +Time elapsed: .*<<< (?:FAILURE|ERROR)!$/,
  /^\[ERROR\] (COMPILATION ERROR)/,
  // Gradle
  /^([^\s>].* > .+) FAILED$/,
  /^> Task (\S*:compile\w+) FAILED$/,
];

export const runnerReaders = (failures: Failures): LineReader[] =>
  [oneLine, tap, nodeSpec, jest, mocha, cargo, go].map((readerFor) => readerFor(failures));

const oneLine =
  ({ once }: Failures): LineReader =>
  (line) => {
    for (const format of ONE_LINE_FORMATS) {
      const name = format.exec(line)?.[1];
      if (name) once(name);
    }
  };

/** Follows suites that are nested by indentation. */
class Suites {
  #open: { indent: number; name: string }[] = [];

  enter(indent: string, name: string): void {
    this.#leaveTo(indent);
    this.#open.push({ indent: indent.length, name });
  }

  fullName(indent: string, name: string): string {
    this.#leaveTo(indent);
    return [...this.#open.map((suite) => suite.name), name].join(" > ");
  }

  #leaveTo(indent: string): void {
    this.#open = this.#open.filter((suite) => suite.indent < indent.length);
  }
}

const isExpectedToFail = (line: string) => / # (TODO|SKIP)\b/i.test(line);

function tap({ each }: Failures): LineReader {
  const suites = new Suites();
  return (line) => {
    const [, indent = "", suite, test] = /^( *)(?:# Subtest: (.+)|not ok (?:\d+ )?(?:- )?(.+))$/.exec(line) ?? [];
    if (suite) suites.enter(indent, suite);
    if (test && !isExpectedToFail(line)) each(suites.fullName(indent, test.replace(/ # time=.*| in \d+ms$/, "")));
  };
}

function nodeSpec({ each }: Failures): LineReader {
  const suites = new Suites();
  let isRepeating = false;
  return (line) => {
    // The summary repeats each failure, after a line that says where the test is.
    if (line.startsWith("test at ")) isRepeating = true;
    const [, indent = "", suite, test] = /^( *)(?:▶ (.+?)(?: \([\d.]+ms\))?|✖ (.+) \([\d.]+ms\).*)$/.exec(line) ?? [];
    if (suite) suites.enter(indent, suite);
    if (!test) return;
    if (!isRepeating && !/ms\) # /.test(line)) each(suites.fullName(indent, test));
    isRepeating = false;
  };
}

function jest({ once }: Failures): LineReader {
  let file: string | undefined;
  return (line) => {
    const [, result, path] = /^ ?(PASS|FAIL) +(.+?)(?: \([\d.]+ ?m?s.*\))?$/.exec(line) ?? [];
    if (result) file = result === "FAIL" ? path?.replace(/^\.\//, "") : undefined;
    const test = /^ {2}● (.+)$/.exec(line)?.[1];
    if (file && test && test !== "Console") once(`${file} › ${test}`);
  };
}

/** After the count of failures, each has a number and then its titles, one on a line, up to a colon. */
function mocha({ each }: Failures): LineReader {
  let [total, next] = [0, 1];
  let titles: string[] | undefined;
  return (line) => {
    const count = /^ {2}(\d+) failing$/.exec(line)?.[1];
    if (count) [total, next] = [Number(count), 1];
    const number = `  ${next}) `;
    if (next <= total && line.startsWith(number)) {
      titles = [line.slice(number.length)];
      next++;
    } else titles?.push(line.trim());
    if (!titles || (!line.endsWith(":") && titles.length < MAX_TITLE_LINES)) return;
    each(titles.join(" > ").replace(/:$/, ""));
    titles = undefined;
  };
}

/** Cargo names the test program on another stream than its tests, so the order of the two cannot be relied on. */
const cargo =
  ({ once, each }: Failures): LineReader =>
  (line) => {
    const test = /^test (.+) \.\.\. FAILED$/.exec(line)?.[1];
    if (test) each(test.replace(/ \(line \d+\)/, ""));
    const crate = /^error: could not compile `(.+?)`/.exec(line)?.[1];
    if (crate) once(`${crate} [build failed]`);
    const program = /process didn't exit successfully: `\S*?([\w-]+)-[\da-f]{16}\b.*\(signal: /.exec(line)?.[1];
    if (program) once(`${program} [crashed]`);
  };

/** Go names a package after its tests. A test program that is run by itself names none. */
function go({ once }: Failures): LineReader {
  let tests: string[] = [];
  return (line) => {
    const test = /^ *--- FAIL: (\S+)/.exec(line)?.[1];
    if (test && tests.length < MAX_PENDING) tests.push(test);
    const [, name, stage = ""] = /^FAIL\t(\S+)( \[.+\])?/.exec(line) ?? [];
    if (!line) for (const failed of tests) once(failed);
    if (!name) return;
    if (tests.length === 0) once(name + stage);
    for (const failed of tests) once(`${name} ${failed}`);
    tests = [];
  };
}
