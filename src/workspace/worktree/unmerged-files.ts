// Reads the work that a worktree has not merged. It takes no lock and changes no file, so the agent may be at work.
import { existsSync } from "node:fs";
import type { FileChange, FileVersion } from "../../store/checkpoints.ts";
import type { WorktreeRecord } from "../../store/worktrees.ts";
import { Git } from "../git/git.ts";
import { changesBetween, readRawBlobs, SUBMODULE, type TreeEntry } from "../git/trees.ts";
import type { WorkspaceServices } from "../services.ts";
import { SourceTree } from "./source-tree.ts";

export interface UnmergedFiles {
  files: FileChange[];
  /** The bytes of the versions, by id. Those that are too large are missing. */
  contents: Map<string, Buffer>;
}

export async function readUnmergedFiles(
  services: WorkspaceServices,
  id: string,
  maxBytes: number,
): Promise<UnmergedFiles> {
  const git = Git.ofRepository(services.store.worktrees.get(id).repository, services);
  const work = await currentWork(services, id);
  const changes = (work ? await changesBetween(git, work.base, work.tree) : []).filter(
    ({ path, before, after }) =>
      before?.mode !== SUBMODULE && after?.mode !== SUBMODULE && (before || !Object.hasOwn(work?.provided ?? {}, path)),
  );
  const oids = [...new Set(changes.flatMap(({ before, after }) => [before?.oid ?? [], after?.oid ?? []].flat()))];
  const sizes = await sizesOf(git, oids);
  const versionOf = (entry: TreeEntry | null): FileVersion | null =>
    entry && {
      id: entry.oid,
      size: sizes.get(entry.oid) ?? 0,
      permissions: Number.parseInt(entry.mode, 8) & 0o777,
      isLink: entry.mode === "120000",
    };
  const small = [...sizes].flatMap(([oid, size]) => (size <= maxBytes ? oid : []));
  return {
    files: changes.map(({ path, before, after }) => ({ path, before: versionOf(before), after: versionOf(after) })),
    contents: await readBlobs(git, small),
  };
}

export type CurrentWork = Pick<WorktreeRecord, "base" | "provided"> & { tree: string };

/** Falls back on what was last saved, if the folder is gone or is being moved to newer files. */
export async function currentWork(services: WorkspaceServices, id: string): Promise<CurrentWork | null> {
  const { worktrees } = services.store;
  const record = worktrees.get(id);
  const saved = ({ state, saved, provided }: WorktreeRecord) =>
    state !== "removed" && saved ? { ...saved, provided } : null;
  if (record.state === "removed" || record.move || !existsSync(record.path)) return saved(record);
  const [snapshot] = await Promise.allSettled([new SourceTree(services, record, record, record.session).snapshot()]);
  // Meanwhile the work may have been merged, and the folder given to another task.
  const now = worktrees.get(id);
  if (now.state === "removed" || now.move) return saved(now);
  if (now.base !== record.base) return currentWork(services, id);
  if (snapshot.status === "fulfilled") return { ...record, tree: snapshot.value.tree };
  if (now.saved) return saved(now);
  throw snapshot.reason;
}

async function sizesOf(git: Git, oids: readonly string[]): Promise<Map<string, number>> {
  const listed = oids.length > 0 ? await git.run(["cat-file", "--batch-check"], { input: `${oids.join("\n")}\n` }) : "";
  return new Map([...listed.matchAll(/^(\w+) blob (\d+)$/gm)].map(([, oid = "", size]) => [oid, Number(size)]));
}

async function readBlobs(git: Git, oids: readonly string[]): Promise<Map<string, Buffer>> {
  const blobs = await readRawBlobs(git, oids);
  return new Map(oids.map((oid, at) => [oid, Buffer.from(blobs[at] ?? "", "latin1")]));
}
