import { hash } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { entriesOf } from "../../base/glob.ts";
import { projectRoot } from "../../base/paths.ts";
import type { Environment } from "../../process/processes.ts";
import type { Confinement, PathAccess } from "../confinement.ts";
import { holdsOnlyCertificates } from "./certificates.ts";
import { type DownloadCache, nameOfOwner } from "./download-caches.ts";
import { explainToolFailure } from "./explain.ts";
import { withoutProxyWarning } from "./node-proxy-warning.ts";
import { makeFolder } from "./project-state.ts";
import { proxyVariables } from "./proxy-variables.ts";
import { fixedOutputFolders, readOnlyVariables } from "./read-only-builds.ts";
import { CleanedCopies, type ReadRuleOn } from "./settings/cleaned-copies.ts";
import { gitVariablesWithoutLogins } from "./settings/git-logins.ts";
import { gradleVariables, npmVariables, pnpmVariables, type StateContext, stateVariables } from "./state-variables.ts";
import type { Toolchains } from "./toolchains.ts";
import { type Tool, toolsNamedIn } from "./user-tools.ts";

/** Variables that hold a list of options, so that Covey's are added to the user's. */
const OPTION_LISTS = /_(OPTS|OPTIONS|ARGS|ADDOPTS)$/;

const liesInAny = (folders: string[], path: string) => folders.some((folder) => `${path}/`.startsWith(`${folder}/`));
const shortHash = (text: string) => hash("sha256", text).slice(0, 16);
const pathsWith = (wanted: PathAccess["access"], { paths }: Confinement) =>
  paths.flatMap(({ path, access }) => (access === wanted ? path : []));

interface CommandNeeds {
  command: string;
  isReadOnly: boolean;
  /** The proxy variables that the command gets. */
  network: Environment;
  readRuleOn: ReadRuleOn;
}

/** Adds to one agent's commands what package managers and build tools need in order to work in the sandbox. */
export class AgentToolchains {
  readonly #copies: CleanedCopies;
  /** Holds the folders that take the place of the project's. It lies beside the temp folder, out of the commands' reach. */
  readonly #standIns: string;
  readonly #stateVariables = new Map<string, Environment>();

  /** `temp` is the agent's private temp folder, at its path outside the sandbox. */
  constructor(
    private readonly shared: Toolchains,
    temp: string,
  ) {
    this.#copies = new CleanedCopies(`${temp}-settings`, shared.user.isMac);
    this.#standIns = `${temp}-output`;
  }

  /** For a command that runs no package manager: it only gets the user's settings without their logins. */
  async hideLogins(confinement: Confinement, readRuleOn: ReadRuleOn) {
    const { files, commandEnv, usersEnv } = this.shared;
    const hidden = pathsWith("hide", confinement);
    const copies = await this.#copies.replace(files, { hidden, readRuleOn }, commandEnv);
    return {
      confinement: { ...confinement, paths: [...confinement.paths, ...copies.paths] },
      env: { ...copies.env, ...gitVariablesWithoutLogins(usersEnv) },
      explain: (): string[] => [],
    };
  }

  async extend(given: Confinement, { command, isReadOnly, network, readRuleOn }: CommandNeeds) {
    const { user, files, certificates, commandEnv } = this.shared;
    const { confinement, env: withoutLogins } = await this.hideLogins(given, readRuleOn);
    const project = { cwd: confinement.cwd, root: projectRoot(confinement.cwd) };
    const [hidden, locked] = [pathsWith("hide", given), pathsWith("read", given)];
    const isHidden = (path: string) => liesInAny(hidden, path);
    // What a read-only agent builds must not reach the others through a build cache.
    const state = join(this.shared.state, isReadOnly ? "read-only" : "writing");
    makeFolder(state);
    const { used, unused } = this.shared.cachesFor(command);
    const caches = used.filter(({ path }) => !isHidden(path));
    const writable = isReadOnly
      ? []
      : caches.filter((cache) => !liesInAny(locked, cache.path) && this.shared.create(cache));
    const moved = [...unused, ...(isReadOnly ? caches.filter(needsWriting) : [])].map((cache) =>
      movedCache(cache, state),
    );
    // A variable that is missing from `user.env` leads into the project, where a writing agent needs no other place.
    const leadsIntoProject = (name: string) => !isReadOnly && name in commandEnv && !(name in user.env);

    const paths: PathAccess[] = [
      ...[state, ...writable.map(({ path }) => path)].map((path) => ({ path, access: "write" }) as const),
      ...confinement.paths,
      ...certificates.flatMap((path) =>
        isHidden(path) && holdsOnlyCertificates(path) ? { path, access: "read" as const } : [],
      ),
      ...(isReadOnly && !user.isMac ? fixedOutputFolders(project, command).flatMap((path) => this.#standIn(path)) : []),
    ];
    const visible = [...confinement.visible, ...certificates, ...caches.map(({ path }) => path)];
    const context = { user, files, state, isReadOnly };
    const env = mergeVariables(commandEnv, [
      ...moved.filter((variables) => !Object.keys(variables).some(leadsIntoProject)),
      this.#variablesOfState(context, project.root, toolsNamedIn(command)),
      writable.some(({ owner, moveTo }) => owner === "npm" && moveTo) ? npmVariables(context) : {},
      isReadOnly ? readOnlyVariables(project, state, commandEnv) : {},
      withoutLogins,
      proxyVariables(command, network, this.shared),
      withoutProxyWarning(state),
    ]);
    return { confinement: { ...confinement, paths, visible }, env, explain: explainToolFailure };
  }

  /** Call this once the agent's commands have ended. */
  close(): void {
    this.shared.mountPoints.release(this);
    this.#copies.remove();
    rmSync(this.#standIns, { recursive: true, force: true });
  }

  #variablesOfState(context: StateContext, root: string, named: Tool[]): Environment {
    const once = (key: string, work: () => Environment) => {
      const variables = this.#stateVariables.get(context.state + key) ?? work();
      this.#stateVariables.set(context.state + key, variables);
      return variables;
    };
    const uses = (tool: Tool) => named.includes(tool) || this.shared.projectTools.includes(tool);
    const gradleHome = join(context.state, `gradle-${shortHash(root)}`);
    return {
      ...once("all", () => stateVariables(context)),
      ...(uses("pnpm") && once("pnpm", () => pnpmVariables(context))),
      ...(uses("gradle") && once(gradleHome, () => gradleVariables(context.user, gradleHome))),
    };
  }

  #standIn(path: string): PathAccess[] {
    const by = join(this.#standIns, shortHash(path));
    return this.shared.mountPoints.hold(path, this) && makeFolder(by)
      ? [{ path, access: "replace", by, isWritable: true }]
      : [];
  }
}

/** Some tools can use the user's cache without writing to it, if it holds something. */
const needsWriting = ({ path, worksReadOnly }: DownloadCache) => !worksReadOnly || entriesOf(path).length === 0;

/** The variables that give the tool a cache in Covey's folder. */
const movedCache = (cache: DownloadCache, state: string): Environment =>
  cache.moveTo?.(join(state, `${nameOfOwner(cache)}-downloads`)) ?? {};

function mergeVariables(users: Environment, additions: Environment[]): Environment {
  const merged: Record<string, string | undefined> = {};
  for (const [name, value] of additions.flatMap((variables) => Object.entries(variables))) {
    const before = OPTION_LISTS.test(name) && (merged[name] ?? users[name]);
    merged[name] = before ? `${before} ${value}` : value;
  }
  return merged;
}
