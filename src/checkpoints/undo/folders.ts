// Files bring their folders with them. This works out what an undo must do for the folders that hold none.
import type { Checkpoint, FileChange, FolderChanges } from "../../store/checkpoints.ts";
import { statsAt } from "../../workspace/disk.ts";
import { emptyFoldersAbove } from "../../workspace/empty-folders.ts";
import { parentFolders, type RawPath } from "../../workspace/git/raw-path.ts";

export interface FolderPlan {
  /** The folders that must exist afterwards, with their permissions, and those that go if they are then empty. */
  wanted: Record<RawPath, number>;
  unwanted: RawPath[];
  /** What the undo's own checkpoint needs, so that it can be taken back in turn. */
  changes: FolderChanges;
}

/** `chosen` is oldest first. `files` are the undo's own changes. */
export function planFolders(root: string, chosen: readonly Checkpoint[], files: readonly FileChange[]): FolderPlan {
  const before = new Map<RawPath, number | null>();
  for (const { removedFolders, filledFolders, addedFolders = [] } of chosen.toReversed()) {
    for (const path of addedFolders) before.set(path, null);
    for (const [path, permissions] of Object.entries({ ...removedFolders, ...filledFolders }))
      before.set(path, permissions);
  }
  const wanted = [...before].flatMap(([path, permissions]) =>
    permissions === null ? [] : [[path, permissions] as const],
  );
  const removed = [...before].flatMap(([path, permissions]) => {
    const stats = permissions === null ? statsAt(root, path) : null;
    return stats?.isDirectory() ? [[path, stats.mode & 0o7777] as const] : [];
  });
  return {
    wanted: Object.fromEntries(wanted),
    unwanted: removed.map(([path]) => path),
    changes: {
      addedFolders: wanted.flatMap(([path]) => (statsAt(root, path)?.isDirectory() ? [] : path)),
      removedFolders: Object.fromEntries(removed),
      filledFolders: emptyFoldersAbove(root, files),
    },
  };
}

/** The folders that have come or gone without any of these files. Call it after the landing. */
export function foldersChangedAlone(root: string, changes: FolderChanges, files: readonly RawPath[]): RawPath[] {
  const { addedFolders = [], removedFolders = {} } = changes;
  const withFiles = new Set(files.flatMap((path) => [...parentFolders(path), path]));
  return [
    ...addedFolders.filter((folder) => statsAt(root, folder)?.isDirectory()),
    ...Object.keys(removedFolders).filter((folder) => !statsAt(root, folder)),
  ].filter((folder) => !withFiles.has(folder));
}
