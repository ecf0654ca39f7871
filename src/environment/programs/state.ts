// An external agent's own state. It writes to private folders, so nothing that it leaves there reaches the user's own
// use of the program, or another child. Links in them lead to the user's log-in and settings, which Covey never opens.
import { existsSync, lstatSync, mkdirSync, rmSync, symlinkSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { entriesOf } from "../../base/glob.ts";
import { expandTilde, isInside, physicalPath } from "../../base/paths.ts";
import type { Environment } from "../../process/processes.ts";
import type { PathAccess } from "../../sandbox/confinement.ts";
import type { AgentProgram } from "../agent-program.ts";
import type { MachineFolders } from "../sandbox/confinement-for.ts";

/** In a folder that the user names as state, the entries from which a program may take something to run. */
const SETTINGS = /^\.?(settings|config|mcp|hooks?|plugins?|extensions?|commands?|agents?|skills?|bin|env)\b/i;
/** Of those, the ones that only hold records, such as `agent.log` or `agent-state.json`. */
const RECORDS = /\.(log|jsonl|db|sqlite3?|lock|pid)(-\w+)?$|[._-](state|sessions?|history|cache)\.json$/i;

interface ProgramState {
  env: Environment;
  paths: PathAccess[];
  /** Call this once the agent has ended, as it may have put a copy of its log-in in a link's place. */
  removeLogIns(): void;
}

const entry = (access: "read" | "write", path: string): PathAccess => ({ path: physicalPath("/", path), access });

/** Makes the private folders in `folder`, which lasts as long as the agent's session does. */
export function preparePrivateState(program: AgentProgram, folder: string, machine: MachineFolders): ProgramState {
  const env: Record<string, string> = {};
  const paths: PathAccess[] = [];
  const logInLinks: string[] = [];
  const named = namedFolders(program, machine.userHome);
  /** A variable that leads to a folder which the settings name as state is left as it is. */
  const isNamed = (variable: string) => {
    const value = machine.env[variable];
    return Boolean(value && named.some((path) => isInside(path, physicalPath("/", value))));
  };
  function make(variable: string, usual: string) {
    const own = join(folder, variable.toLowerCase());
    mkdirSync(own, { recursive: true, mode: 0o700 });
    env[variable] = own;
    paths.push(entry("write", own));
    return { own, users: resolve(expandTilde(machine.env[variable] || usual, machine.userHome)) };
  }
  /** The tools that the agent runs share the variable, and must still find what the user has installed and set. */
  function linkOthers({ own, users }: { own: string; users: string }, except: readonly string[]): void {
    for (const { name } of entriesOf(users))
      if (!except.includes(name) && !lstatSync(join(own, name), { throwIfNoEntry: false }))
        symlinkSync(join(users, name), join(own, name));
  }

  for (const variable of ["XDG_CACHE_HOME", "XDG_STATE_HOME", "npm_config_cache"])
    if (!isNamed(variable)) make(variable, "");
  if (!program.folders && !isNamed("XDG_DATA_HOME")) {
    const data = make("XDG_DATA_HOME", "~/.local/share");
    const names = [program.name ?? "", basename(program.command[0] ?? "")];
    linkOthers(
      data,
      names.filter((name) => !named.includes(physicalPath(data.users, name))),
    );
  }
  for (const { variable, usual, inner = "", shown, logIns } of program.folders ?? []) {
    if (isNamed(variable)) continue;
    const parents = make(variable, usual);
    if (variable.startsWith("XDG_")) linkOthers(parents, [inner]);
    const [own, users] = [join(parents.own, inner), join(parents.users, inner)];
    // The agent may have put a link in the folder's place, to have Covey change what that leads to.
    if (!lstatSync(own, { throwIfNoEntry: false })?.isDirectory()) rmSync(own, { force: true });
    mkdirSync(own, { recursive: true });
    logInLinks.push(...logIns.map((name) => join(physicalPath("/", own), name)));
    for (const name of [...shown, ...logIns]) {
      const [link, target] = [join(own, name), join(users, name)];
      if (!existsSync(target)) continue;
      rmSync(link, { recursive: true, force: true });
      symlinkSync(target, link);
      paths.push(entry(logIns.includes(name) ? "write" : "read", target));
    }
  }
  function removeLogIns(): void {
    for (const link of logInLinks)
      if (physicalPath("/", dirname(link)) === dirname(link)) rmSync(link, { recursive: true, force: true });
  }
  return { env, paths, removeLogIns };
}

const namedFolders = ({ state = [] }: AgentProgram, userHome: string) =>
  state.map((path) => physicalPath("/", expandTilde(path, userHome)));

/** Opens the folders that the settings name. Of the `hidden` credentials, those right in one are the agent's own. */
export function prepareNamedState(
  program: AgentProgram,
  { home, userHome }: MachineFolders,
  { project, hidden }: { project: string; hidden: readonly string[] },
): PathAccess[] {
  const coveys = physicalPath("/", home);
  return namedFolders(program, userHome).flatMap((folder) => {
    const isTooWide = [userHome, home, project].some((other) => isInside(folder, physicalPath("/", other)));
    if (isTooWide || isInside(coveys, folder))
      throw new Error(
        `externalAgents.${program.name}.state names ${folder}, which would open your home folder, the project or Covey's own files. Name the agent's own folder.`,
      );
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    const settings = entriesOf(folder).filter(
      (found) => SETTINGS.test(found.name) && !RECORDS.test(found.name) && !found.isSymbolicLink(),
    );
    return [
      ...[folder, ...hidden.filter((path) => dirname(path) === folder)].map(
        (path) => ({ path, access: "write" }) as const,
      ),
      ...settings.map(({ name }) => entry("read", join(folder, name))),
    ];
  });
}
