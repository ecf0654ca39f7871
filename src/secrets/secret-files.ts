import { accessSync, constants, readFileSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { entriesOf, expandGlob } from "../base/glob.ts";
import { expandTilde, physicalPath, projectRoot } from "../base/paths.ts";
import { secretsInConfigFile } from "./config-file.ts";
import { isEnvFile, isEnvTemplate, MENTIONS_ENV_FILE, secretsInEnvFile } from "./env-file.ts";
import { EnvSearch, envFilesBelow } from "./env-search.ts";
import type { Secrets } from "./secrets.ts";
import { userConfigsOf, type Variables } from "./user-configs.ts";
import { randomPartsIn, secretsIn } from "./variable-values.ts";

const MAX_FILE_BYTES = 10_000_000;
/** The most words of one command that are treated as paths, and the most paths that one glob expands to. */
const MAX_PATHS = 50;
const MAX_CONFIG_BYTES = 100_000;
/** Project files that agents may read freely, but that may hold the login for a registry or a git remote. */
const PROJECT_CONFIGS = [
  ...[".npmrc", ".yarnrc.yml", ".pypirc", ".netrc", ".git/config"],
  ...[".cargo/config.toml", "uv.toml", "bunfig.toml"],
];
/**
 * Covey's database is a credential, but only SQLite may open it. Closing any descriptor of a file drops all the locks
 * that this process has on it, and another Covey would then take itself for the only one.
 */
const DATABASE_FILE = /\/covey\.db(-wal|-shm)?$/;

/** Matches commands that print variables, such as `docker exec app env` and `git show HEAD:.env`. */
const PRINTS_VARIABLES =
  /(^|[\s;&|(])(env|printenv)\s*($|[;&|)])|(?<!\w)\.env(\.(local|production|development))?(?![\w.*-])/;
const DIFF_OF_ENV_FILE = /^--- a\/(.*\/)?\.env(\.(local|production|development))?$/m;
/** The file name at the start of a line of grep's output. */
const MATCHED_FILE = /^[^:\n\0]{1,500}(?=:)/gm;
/** `NAME=value` in a command's output, also after a file name, a line number or a diff's + or -. */
const PRINTED_ASSIGNMENT = /(?:^|[\0\t:+-]|export )([A-Z][A-Z\d_]{0,99})=["']?([^\s"'\0]+)["']?(?=$|\0)/gm;

/** Finds the files whose secrets a session's tools might show, and registers those secrets with `Secrets`. */
export class SecretFiles {
  /** By path, the size and change time that each file had when it was read. */
  readonly #versions = new Map<string, string>();
  /** The printed values that have already triggered a search for env files. */
  readonly #searchedFor = new Set<string>();
  readonly #looksJustMade = new Set<string>();
  readonly #root: string;
  #projectSearch: EnvSearch;
  #usualConfigs: string[] | undefined;
  #hasReadCredentials = false;

  /**
   * Reads only the env files in `cwd` and the project's root, to keep the start quick. The rest of the project is
   * searched at the first tool call.
   */
  constructor(
    private readonly secrets: Secrets,
    cwd: string,
    private readonly userHome: string,
    private readonly env: Variables,
  ) {
    this.#root = projectRoot(cwd);
    this.#projectSearch = new EnvSearch(this.#root);
    this.#readEnvFiles([...new Set([this.#root, cwd])].flatMap(envFilesIn));
  }

  /** Does most of the first tool call's search ahead of it. */
  prepare(): Promise<void> {
    return this.#projectSearch.prepare();
  }

  /** Has the next tool call search the project again, as the user may have added an env file anywhere. */
  searchAgain(): void {
    this.#projectSearch.expire();
  }

  /** Reads the env files that a tool call on this path might show. Pass the call's output to the returned function. */
  watchPath(cwd: string, path = "."): (output: string) => void {
    const named = expandTilde(path, this.userHome);
    const files = [resolve(cwd, named), physicalPath(cwd, named)];
    this.#readConfigs(files.filter((file) => this.#isProjectConfig(file)));
    return this.#watch(cwd, () => (files.some(isEnvFile) ? files : []));
  }

  /** Like `watchPath`, for a shell command, which may also create an env file and print it at once. */
  watchCommand(cwd: string, command: string): (output: string) => void {
    const named = () => this.#pathsIn(command, cwd);
    const nearby = () =>
      named().flatMap((path) => (isEnvFile(path) ? path : [path, dirname(path)].flatMap(envFilesIn)));
    if (PROJECT_CONFIGS.some((name) => command.includes(name)))
      this.#readConfigs(named().filter((file) => this.#isProjectConfig(file)));
    const readFiles = this.#watch(cwd, () => (MENTIONS_ENV_FILE.test(command) ? nearby() : []));
    return (output) => {
      // This runs for each piece of output, so the usual case must be fast.
      if (!output.includes("=")) return;
      readFiles(output);
      const unknown = this.#unknownSecretsIn(output);
      // These secrets come from git history, a pipe or a container, so there is no file to read them from.
      if (PRINTS_VARIABLES.test(command) || DIFF_OF_ENV_FILE.test(output))
        for (const secret of unknown) this.secrets.add(secret);
      if (unknown.every(({ value }) => this.#searchedFor.has(value))) return;
      for (const { value } of unknown) this.#searchedFor.add(value);
      // Lists every folder anew, since an earlier listing may have failed, or a file system may not show a change.
      this.#projectSearch = new EnvSearch(this.#root);
      this.#readEnvFiles([
        ...this.#projectSearch.files(),
        ...envFilesBelow([cwd, ...named()].filter((path) => path !== this.#root)),
      ]);
    };
  }

  /**
   * Call before the first command: a script could print the user's credentials, and the permission policy cannot see
   * inside a script.
   */
  readCredentialsOnce(findFiles: () => string[]): void {
    if (!this.#hasReadCredentials) this.#readConfigs(findFiles().filter((file) => !DATABASE_FILE.test(file)));
    this.#hasReadCredentials = true;
  }

  #readConfigs(files: readonly string[]): void {
    for (const file of this.#changed(files, MAX_CONFIG_BYTES))
      for (const secret of secretsInConfigFile(textOf(file))) this.secrets.add(secret);
  }

  #watch(cwd: string, named: () => string[]): (output: string) => void {
    const readNearby = (when: "before" | "after") => {
      if (this.#isFirstToAsk(`${when} ${cwd}`))
        this.#readEnvFiles([...this.#projectSearch.files(), ...envFilesIn(cwd)]);
      this.#readEnvFiles(named());
    };
    readNearby("before");
    this.#usualConfigs ??= [
      ...PROJECT_CONFIGS.map((name) => join(this.#root, name)),
      ...userConfigsOf(this.userHome, this.env),
    ];
    if (this.#isFirstToAsk("configs")) this.#readConfigs(this.#usualConfigs);
    return (output) => {
      readNearby("after");
      const matched = [...new Set(output.match(MATCHED_FILE))];
      this.#readEnvFiles(matched.filter(isEnvFile).map((path) => resolve(cwd, path)));
      const configs = matched.filter(hasConfigName).map((path) => resolve(cwd, path));
      this.#readConfigs(configs.filter((file) => this.#isProjectConfig(file)));
    };
  }

  /**
   * Lets the calls whose microtasks are already queued share one look at the disk. It is made after whatever led to any
   * of them, so it is as good as their own.
   */
  #isFirstToAsk(look: string): boolean {
    if (this.#looksJustMade.has(look)) return false;
    if (this.#looksJustMade.add(look).size === 1) void Promise.resolve().then(() => this.#looksJustMade.clear());
    return true;
  }

  /** At any depth, as in a monorepo. Those in the home folder are credentials, which a rule may let agents see. */
  #isProjectConfig(file: string): boolean {
    return hasConfigName(file) && dirname(file) !== this.userHome;
  }

  #pathsIn(command: string, cwd: string): string[] {
    const words = command.replace(/\$HOME\b/g, "~").match(/"[^"]*"|'[^']*'|[^\s"';|&<>()=]+/g) ?? [];
    return [...new Set(words)]
      .slice(0, MAX_PATHS)
      .flatMap((word) => expandGlob(cwd, expandTilde(word.replace(/^["']|["']$/g, ""), this.userHome), MAX_PATHS));
  }

  #unknownSecretsIn(output: string) {
    const assignments = [...this.secrets.redact(output).matchAll(PRINTED_ASSIGNMENT)];
    return assignments.flatMap(([, name = "", value = ""]) => secretsIn(name, value, false));
  }

  #readEnvFiles(files: readonly string[]): void {
    for (const file of this.#changed(files, MAX_FILE_BYTES)) {
      const published = publishedValuesIn(dirname(file));
      for (const secret of secretsInEnvFile(textOf(file)))
        if (!published.has(secret.value)) this.secrets.add(secret, { isInEnvFile: true });
    }
  }

  /** The readable files that are new or have changed since they were last read. Records them as read. */
  #changed(files: readonly string[], maxBytes: number): string[] {
    return files.filter((file) => {
      const version = versionOf(file, maxBytes);
      const isNew = version !== undefined && version !== this.#versions.get(file);
      if (isNew) this.#versions.set(file, version);
      return isNew;
    });
  }
}

/** The file's size and change time. `undefined` unless it is a readable regular file of at most `maxBytes`. */
function versionOf(file: string, maxBytes: number): string | undefined {
  try {
    const stats = statSync(file, { throwIfNoEntry: false });
    if (!stats?.isFile() || stats.size > maxBytes) return undefined;
    accessSync(file, constants.R_OK);
    return `${stats.size} ${stats.ctimeMs}`;
  } catch {
    return undefined;
  }
}

const hasConfigName = (path: string) => PROJECT_CONFIGS.some((name) => path === name || path.endsWith(`/${name}`));

const textOf = (file: string) => new TextDecoder().decode(readFileSync(file));

/**
 * The non-random values in the folder's env templates, which are not hidden. A value such as
 * `dev-secret-change-in-production` is often the default in the code too.
 */
function publishedValuesIn(folder: string): Set<string> {
  const templates = entriesOf(folder).flatMap(({ name }) => (isEnvTemplate(name) ? join(folder, name) : []));
  const values = templates
    .flatMap((file) => (versionOf(file, MAX_FILE_BYTES) ? secretsInEnvFile(textOf(file)) : []))
    .map(({ value }) => value);
  return new Set(values.filter((value) => randomPartsIn(value).length === 0));
}

const envFilesIn = (folder: string) =>
  entriesOf(folder).flatMap(({ name }) => (isEnvFile(name) ? join(folder, name) : []));
