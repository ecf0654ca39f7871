import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { tryLstat } from "../../../base/try-stat.ts";
import { VERSION } from "../../../base/version.ts";
import { writeWhole } from "../../../base/whole-files.ts";
import type { FolderRecord } from "../../../store/folders.ts";
import type { Git } from "../../git/git.ts";
import { fromRaw, type RawPath, splitNul } from "../../git/raw-path.ts";
import { changesBetween, isFile, SUBMODULE, type TreeEntry } from "../../git/trees.ts";
import { digestOf, stateFolderOf } from "../../locks.ts";
import { isManifest } from "./manifests.ts";

/** What provisioning a worktree needs to know about the files of a commit. */
export interface CommitLayout {
  folders: Set<string>;
  links: RawPath[];
  /** The files that declare dependencies, each with its object id. */
  manifests: Map<string, string>;
  virtualEnvs: string[];
  pythonPackages: RawPath[];
  hasPython: boolean;
}

/** The part of a `WorktreeFolder` that this file needs. Importing the class would make a cycle. */
interface OutlinedFolder {
  git: Git;
  record: FolderRecord;
  update(change: Partial<FolderRecord>): void;
}

/** The entries of a commit that its layout is made from. */
class Outline {
  constructor(
    readonly entries = new Map<RawPath, TreeEntry>(),
    public pythonFiles = 0,
  ) {}

  add(path: RawPath, entry: TreeEntry): void {
    if (path.endsWith(".py")) this.pythonFiles++;
    if (!isFile(entry) || isManifest(path) || isVirtualEnvFile(path) || isPackageFile(path))
      this.entries.set(path, entry);
  }

  remove(path: RawPath): void {
    if (path.endsWith(".py")) this.pythonFiles--;
    this.entries.delete(path);
  }
}

interface SavedOutline {
  commit: string;
  entries: [RawPath, TreeEntry][];
  pythonFiles: number;
}

const isVirtualEnvFile = (path: RawPath) => path.endsWith("/pyvenv.cfg");
const isPackageFile = (path: RawPath) => path.endsWith("/__init__.py");

export const layoutOf = async (git: Git, commit: string): Promise<CommitLayout> =>
  layoutFrom(await outlineOf(git, commit));

/** Like `layoutOf`, but in a folder that has been a large spare it reads only what differs from that time. */
export const layoutIn = async (folder: OutlinedFolder, commit: string): Promise<CommitLayout> =>
  layoutFrom(await outlineIn(folder, commit));

export async function saveOutline(folder: OutlinedFolder, commit: string): Promise<void> {
  const { entries, pythonFiles } = await outlineIn(folder, commit);
  const text = JSON.stringify({ commit, entries: [...entries], pythonFiles } satisfies SavedOutline);
  writeWhole(outlineFileOf(folder.record), text);
  folder.update({ outlineDigest: digestOfOutline(text) });
}

const outlineFileOf = ({ gitDir }: FolderRecord) => join(stateFolderOf(gitDir), "outline");

/** Another version of Covey may keep other entries. */
const digestOfOutline = (text: string) => digestOf(VERSION + text);

/** An agent can write to the file, and Covey writes at the paths in it. So it counts only if it has the stored digest. */
function savedOutlineOf(record: FolderRecord): SavedOutline | null {
  const file = outlineFileOf(record);
  if (!record.outlineDigest || !tryLstat(file)?.isFile()) return null;
  const text = readFileSync(file, "utf8");
  return digestOfOutline(text) === record.outlineDigest ? JSON.parse(text) : null;
}

async function outlineIn({ git, record }: OutlinedFolder, commit: string): Promise<Outline> {
  const saved = savedOutlineOf(record);
  // Git may have pruned the saved commit.
  const changes = saved && (await changesBetween(git, saved.commit, commit, { withFolders: true }).catch(() => null));
  if (!saved || !changes) return outlineOf(git, commit);
  const outline = new Outline(new Map(saved.entries), saved.pythonFiles);
  // Removals go first, as a file and a folder that take each other's place are two changes of one path.
  for (const { path, before } of changes) if (before) outline.remove(path);
  for (const { path, after } of changes) if (after) outline.add(path, after);
  return outline;
}

async function outlineOf(git: Git, commit: string): Promise<Outline> {
  const outline = new Outline();
  for (const line of splitNul(await git.run(["ls-tree", "-r", "-t", "-z", commit]))) {
    const tab = line.indexOf("\t");
    outline.add(line.slice(tab + 1), { mode: line.slice(0, 6), oid: line.slice(line.lastIndexOf(" ", tab) + 1, tab) });
  }
  return outline;
}

function layoutFrom({ entries, pythonFiles }: Outline): CommitLayout {
  const layout: CommitLayout = {
    folders: new Set(),
    links: [],
    manifests: new Map(),
    virtualEnvs: [],
    pythonPackages: [],
    hasPython: pythonFiles > 0,
  };
  // Sorted, so that a commit's layout is the same however it was read.
  for (const [path, { mode, oid }] of [...entries].sort(([a], [b]) => (a < b ? -1 : 1))) {
    if (mode === "040000" || mode === SUBMODULE) layout.folders.add(fromRaw(path));
    else if (mode === "120000") layout.links.push(path);
    else if (isManifest(path)) layout.manifests.set(fromRaw(path), oid);
    if (isVirtualEnvFile(path)) layout.virtualEnvs.push(dirname(fromRaw(path)));
    if (isPackageFile(path)) layout.pythonPackages.push(dirname(path));
  }
  return layout;
}
