// Works out what one agent's sandboxed command may see and write.
import { existsSync, realpathSync } from "node:fs";
import { delimiter, dirname, join, relative, resolve } from "node:path";
import { entriesOf } from "../../base/glob.ts";
import { isInside, physicalPath, projectRoot } from "../../base/paths.ts";
import type { TaskFolders } from "../../policy/files/credentials.ts";
import type { Judge } from "../../policy/judge.ts";
import type { Actor } from "../../policy/verdict.ts";
import type { Environment } from "../../process/processes.ts";
import { type Confinement, outermostFirst, type PathAccess } from "../../sandbox/confinement.ts";
import type { FolderRecord } from "../../store/folders.ts";
import { runFolder } from "../../store/run-folder.ts";
import { toRaw } from "../../workspace/git/raw-path.ts";
import { pythonFolderOf } from "../../workspace/pool/dependencies/share-places.ts";
import { isBuildOutput, isDisposable } from "../../workspace/worktree/build-output.ts";
import { gitFoldersOf } from "./git-folders.ts";
import { isWithin } from "./protected/files.ts";

/** Whose command it is, and where it runs. */
export interface CommandOwner {
  actor: Actor;
  judge: Judge;
  /** The worktrees that it may write to. */
  worktrees: readonly FolderRecord[];
  /** The command is `worktree.setup` or `merge.check`. */
  isSetting?: boolean;
  /** What the permission rules on paths add to the confinement of this command. */
  rulePaths?: readonly PathAccess[];
}

export interface MachineFolders {
  /** Covey's user directory. */
  home: string;
  userHome: string;
  env: Environment;
  taskFolders?: TaskFolders;
}

export const writesNothing = ({ readOnly, mode }: Actor): boolean => readOnly || mode === "plan";

/** The folders that a command needs to see, wherever they are. */
export function neededFolders({ cwd, fence }: Actor, { home, userHome, env }: MachineFolders): string[] {
  const project = fence ? [fence.checkout, fence.repository] : [projectRoot(cwd), ...gitFoldersOf(projectRoot(cwd))];
  return [
    cwd,
    ...project,
    home,
    userHome,
    dirname(process.execPath),
    ...(env.PATH?.split(delimiter).filter(Boolean) ?? []),
  ];
}

/** `named` are the paths that the command's text says it reads. */
export function confinementFor(
  owner: CommandOwner,
  machine: MachineFolders,
  named: readonly string[],
  protectedMounts: readonly PathAccess[],
): Confinement {
  const { actor, judge } = owner;
  const run = physicalPath("/", runFolder(machine.home));
  // The longer path decides, so a rule that matches a session's socket would bring it back into view.
  const rulePaths = owner.rulePaths?.filter(({ path }) => !isInside(run, path)) ?? [];
  const entries = (access: "write" | "read" | "hide", paths: readonly string[]): PathAccess[] =>
    paths.map((path) => ({ path: physicalPath("/", path), access }));
  const own = entries("write", writesNothing(actor) ? [] : writableFolders(owner));
  const granted = rulePaths.filter(({ access }) => access === "write");
  const isWritable = ({ path }: PathAccess) => [...own, ...granted].some((folder) => isInside(folder.path, path));
  const { fence } = actor;
  const fenced = fence ? [fence.checkout, fence.repository, ...fence.worktreeParentFolders] : [];
  const writable = [
    // These lie in hidden folders.
    ...entries("read", machine.taskFolders?.own ?? []),
    ...entries("read", fenced).filter(isWritable),
    ...own,
    ...entries("read", [machine.home]).filter(isWritable),
    ...granted,
  ];
  const restricted = [
    ...rulePaths.filter(({ access }) => access !== "write"),
    ...judge.hiddenPaths().map((path) => ({ path, access: "hide" }) as const),
    // Through a session's socket, a command could approve its own requests.
    ...entries("hide", [run, ...socketsNamedIn(machine.env)]),
  ];
  return {
    cwd: actor.cwd,
    visible: [...new Set([...neededFolders(actor, machine), ...named])].flatMap((path) =>
      bothPathsOf(resolve(actor.cwd, path)),
    ),
    paths: [...writable, ...grantingNothing(protectedMounts, [...writable, ...restricted]), ...restricted],
  };
}

/** The longest path decides, so a mount for a protected file could undo a rule on a folder above it. */
function grantingNothing(mounts: readonly PathAccess[], others: readonly PathAccess[]): PathAccess[] {
  const ordered = outermostFirst(others);
  return mounts.filter(({ path }) => ordered.findLast((other) => isWithin(other.path, path))?.access === "write");
}

function bothPathsOf(path: string): string[] {
  try {
    return existsSync(path) ? [path, realpathSync.native(path)] : [];
  } catch {
    return [path];
  }
}

/** The sandbox hides the sockets that it finds by itself, but it cannot find those that a container was given. */
const socketsNamedIn = ({ SSH_AUTH_SOCK, DOCKER_HOST, CONTAINER_HOST }: Environment): string[] =>
  [SSH_AUTH_SOCK, DOCKER_HOST, CONTAINER_HOST].flatMap((address) => address?.match(/(?<=^|^unix:\/\/)\/.+/) ?? []);

/** The folders that an agent which may write can write to, unless a rule forbids it. */
export function writableFolders({ actor: { cwd, fence, ownFolders }, worktrees }: CommandOwner): string[] {
  // A worktree has refs and settings of its own, and shares only the stores of content.
  const inWorktrees = worktrees.flatMap(({ root, gitDir, repository }) => [
    pythonFolderOf(root),
    ...withoutLinks(repository, [relative(repository, gitDir), "objects", "lfs"]),
  ]);
  const root = projectRoot(cwd);
  return [
    ...ownFolders,
    ...inWorktrees,
    ...(fence ? [] : [cwd, ...gitFoldersOf(root), ...buildOutputAbove(cwd, root)]),
  ];
}

/** In a monorepo, a package's tools write to the root's `node_modules` or `target`. */
function buildOutputAbove(cwd: string, root: string): string[] {
  if (cwd === root) return [];
  const parent = dirname(cwd);
  const names = entriesOf(parent)
    .map(({ name }) => name)
    .filter((name) => isBuildOutput(name) && isDisposable(root, toRaw(relative(root, join(parent, name)))));
  return [...withoutLinks(parent, names), ...buildOutputAbove(parent, root)];
}

/** An earlier command, or the repository's author, could have made any of these a link to a folder of the user's. */
function withoutLinks(folder: string, names: readonly string[]): string[] {
  const real = physicalPath("/", folder);
  return names.map((name) => join(real, name)).filter((path) => physicalPath("/", path) === path);
}
