import { delimiter, isAbsolute, join } from "node:path";
import { expandTilde, isInside, physicalPath } from "../../base/paths.ts";
import { isOnPath } from "../../base/programs.ts";
import type { Environment } from "../../process/processes.ts";

export type Tool = "npm" | "pnpm" | "yarn" | "pip" | "uv" | "cargo" | "go" | "maven" | "gradle";

/** The programs through which each package manager is used. */
const PROGRAMS: Record<Tool, readonly string[]> = {
  npm: ["npm", "npx"],
  pnpm: ["pnpm", "pnpx"],
  yarn: ["yarn"],
  pip: ["pip", "pip3", "poetry", "tox"],
  uv: ["uv", "uvx"],
  cargo: ["cargo"],
  go: ["go"],
  maven: ["mvn", "mvnw"],
  gradle: ["gradle", "gradlew"],
};

export const TOOLS = Object.keys(PROGRAMS) as Tool[];

export const wordsIn = (command: string): Set<string> => new Set(command.match(/[\w.-]+/g));

/** The package managers whose programs occur in the command's text. */
export function toolsNamedIn(command: string): Tool[] {
  const words = wordsIn(command);
  return TOOLS.filter((tool) => PROGRAMS[tool].some((program) => words.has(program)));
}

/** Where the user's package managers are, and the folders in which they look for their files. */
export class UserTools {
  readonly isMac = process.platform === "darwin";
  /** The user's variables, without those that lead into the project. */
  readonly env: Environment;
  readonly #project: string | undefined;
  readonly #isInstalled = new Map<string, boolean>();

  constructor(
    readonly home: string,
    env: Environment,
    projectRoot: string,
  ) {
    const project = physicalPath("/", projectRoot);
    // A repository of dotfiles makes the whole home folder a project, but the tools in it are still the user's.
    this.#project = isInside(project, physicalPath("/", home)) ? undefined : project;
    const leadsIntoProject = (value = "") => value.match(/\/[^:\s"']*/g)?.some((path) => this.isInProject(path));
    const holdsProject = (value = "") => this.#project && `${value}/`.includes(`${this.#project}/`);
    const kept = Object.entries(env).filter(([, value]) => !holdsProject(value) && !leadsIntoProject(value));
    const folders = env.PATH?.split(delimiter).filter((folder) => isAbsolute(folder) && !this.isInProject(folder));
    this.env = { ...Object.fromEntries(kept), PATH: folders?.join(delimiter) };
  }

  isInProject(path: string): boolean {
    return this.#project !== undefined && isInside(this.#project, physicalPath("/", path));
  }

  has(tool: Tool): boolean {
    // pip is often only inside virtual environments.
    return [...PROGRAMS[tool], ...(tool === "pip" ? ["python3"] : [])].some((program) => this.hasProgram(program));
  }

  hasProgram(program: string): boolean {
    if (!this.#isInstalled.has(program)) this.#isInstalled.set(program, isOnPath(program, this.env.PATH));
    return this.#isInstalled.get(program) === true;
  }

  /** The program on the PATH, unless it is a link into the project. */
  find(program: string): string | undefined {
    const found = this.env.PATH?.split(delimiter).find((folder) => isOnPath(program, folder));
    return found && !this.isInProject(join(found, program)) ? join(found, program) : undefined;
  }

  /** The first of the paths that is absolute, or else `fallback`. Each may start with `~`. */
  path(fallback: string, ...given: (string | undefined)[]): string {
    const paths = [...given, fallback].map((path) => expandTilde(path ?? "", this.home));
    return paths.find(isAbsolute) ?? fallback;
  }

  get xdgConfig(): string {
    return this.path("~/.config", this.env.XDG_CONFIG_HOME);
  }

  get xdgCache(): string {
    return this.path("~/.cache", this.env.XDG_CACHE_HOME);
  }

  /** Where most programs keep their caches on this system. */
  get cache(): string {
    return this.isMac ? this.path("~/Library/Caches") : this.xdgCache;
  }

  get cargoHome(): string {
    return this.path("~/.cargo", this.env.CARGO_HOME);
  }

  /** The home folder as Maven is to see it. */
  get mavenUserHome(): string {
    return this.path("~", /-Duser\.home=(\S+)/.exec(this.env.MAVEN_OPTS ?? "")?.[1]);
  }

  /** Java takes the home folder from the account and not from HOME, and the two can differ. Maven splits at spaces. */
  get mavenHomeOption(): string {
    return /\s/.test(this.mavenUserHome) ? "" : `-Duser.home=${this.mavenUserHome}`;
  }

  get gradleHome(): string {
    return this.path("~/.gradle", this.env.GRADLE_USER_HOME);
  }

  /** npm takes its variables in either letter case. */
  npmVariable(name: string): string | undefined {
    return this.env[`npm_config_${name}`] ?? this.env[`NPM_CONFIG_${name.toUpperCase()}`];
  }
}
