// Reads a check's output as it streams, and keeps only what fails and the signs that it could not run.
import { stripVTControlCharacters } from "node:util";
import { FailureLineReader, type FailureLines } from "./failure-lines.ts";
import { type LineReader, runnerReaders } from "./runner-formats.ts";

const MAX_LINE_LENGTH = 1000;
const MAX_NAMES = 10_000;
const MAX_PACKAGES = 2000;

/** What pnpm and Turborepo put before each line of a package's output. */
const PACKAGE_PREFIX = /^([\w@./-]+)[ :]test: /;
/** How pnpm and npm say that a workspace's script has failed, which it may have done before any test ran. */
const FAILED_WORKSPACE = /^([\w@./-]+) test: Failed$|^npm (?:error|ERR!) +(?:in )?workspace:? (@?[^\s@]+)/;
const WORKSPACE_MARK = " [script failed]";

/** False for the name of a workspace, which is listed among the failing tests. */
export const isTestName = (name: string): boolean => !name.endsWith(WORKSPACE_MARK);

/** A test has passed, or failed on an assertion. A missing module is then one test's failure, and the others count. */
const TESTS_RAN =
  /\b[1-9]\d* pass(ed|ing)\b|^[#ℹ] pass [1-9]|^ok\s|^(\[\w+\] )?Tests run: [1-9]|\bAssertionError\b|^[FEsx]*\.[.FEsx]*$|^--- FAIL: /;

/** Each sign comes with a clause that says what it means. */
const OBSTACLES: [sign: RegExp, meaning: string][] = [
  [
    /^\S*sh: .*not found$|^make\S*: .*(Error 127|: (No such file or directory|Command not found))$|^Command not found: /,
    "a program that it needs is not installed",
  ],
  [
    /No module named pytest|JAVA_HOME.* (not set|not defined|invalid)|rustup could not choose|^pyenv: .*not (found|installed)/,
    "a program that it needs is not installed",
  ],
  [
    /Cannot find (module|package) '[^./]|ModuleNotFoundError: |node_modules missing|find the node_modules state file/,
    "its dependencies are not installed",
  ],
  [
    /^error: (failed to (download|get `|load source)|no matching package)|Could not (resolve (all |dependenc)|transfer artifact)|could not be resolved|Failed to (download|fetch)|: (Get|reading) "?https?:|module lookup disabled|^go: .*(requires go >=|toolchain not available)/,
    "its dependencies could not be fetched",
  ],
  [
    /\bno tests ran in |^Ran 0 tests|^No test(s| files) found|^no packages to test|^make: .(test|check). is up to date/,
    "it found no tests",
  ],
];

export class TestOutput {
  readonly #names = new Set<string>();
  readonly #repeats = new Map<string, number>();
  readonly #unfinishedLines = new Map<string, string>();
  /** By package, since the lines of packages that are tested at the same time are interleaved. */
  readonly #readers = new Map<string, LineReader[]>();
  readonly #failureLines = new FailureLineReader();
  #namesLeftOut = 0;
  #obstacle: string | undefined;
  #haveTestsRun = false;

  /** `root` is the worktree's, and is taken out of the names. */
  constructor(private readonly root: string) {}

  write(text: string, stream: string): void {
    const lines = ((this.#unfinishedLines.get(stream) ?? "") + text).split("\n");
    this.#unfinishedLines.set(stream, (lines.pop() ?? "").slice(0, MAX_LINE_LENGTH));
    for (const line of lines) this.#read(line);
  }

  /** `obstacle` is a clause that says why the tests seem not to have run. It is unset if any did. */
  end(): { failingTests: string[]; obstacle: string | undefined } {
    for (const line of this.#unfinishedLines.values()) this.#read(line);
    for (const read of [...this.#readers.values()].flat()) read("");
    const more = this.#namesLeftOut > 0 ? [`${this.#namesLeftOut} more`] : [];
    return { failingTests: [...this.#names, ...more], obstacle: this.#haveTestsRun ? undefined : this.#obstacle };
  }

  /** Call this after `end`. */
  failureLines(): FailureLines {
    return this.#failureLines.end();
  }

  #read(raw: string): void {
    const whole = stripVTControlCharacters(raw.slice(0, MAX_LINE_LENGTH))
      .trimEnd()
      .replaceAll(`${this.root}/`, "")
      .replaceAll(this.root, ".");
    const workspace = FAILED_WORKSPACE.exec(whole);
    if (workspace) this.#add((workspace[1] ?? workspace[2]) + WORKSPACE_MARK);
    const [prefix = "", packageName = ""] = PACKAGE_PREFIX.exec(whole) ?? [];
    const line = whole.slice(prefix.length);
    if (!line) return;
    for (const read of this.#readersOf(packageName)) read(line);
    this.#failureLines.read(line);
    this.#haveTestsRun ||= TESTS_RAN.test(line);
    if (!this.#haveTestsRun) this.#obstacle ??= OBSTACLES.find(([sign]) => sign.test(line))?.[1];
  }

  #readersOf(packageName: string): LineReader[] {
    const inPackage = (name: string) => (packageName ? `${packageName}: ${name}` : name);
    const readers =
      this.#readers.get(packageName) ??
      runnerReaders({ once: (name) => this.#add(inPackage(name)), each: (name) => this.#addNumbered(inPackage(name)) });
    if (this.#readers.size < MAX_PACKAGES) this.#readers.set(packageName, readers);
    return readers;
  }

  #add(name: string): void {
    if (this.#names.size < MAX_NAMES) this.#names.add(name);
    else this.#namesLeftOut++;
  }

  /** Two tests may have one name, and the second to fail is still a new failure. */
  #addNumbered(name: string): void {
    const times = (this.#repeats.get(name) ?? 0) + 1;
    if (this.#names.size < MAX_NAMES) this.#repeats.set(name, times);
    this.#add(times > 1 ? `${name} (${times})` : name);
  }
}
