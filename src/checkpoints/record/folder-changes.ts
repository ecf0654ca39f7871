import type { Authorship, FileChange, FolderChanges } from "../../store/checkpoints.ts";
import { parentFolders, type RawPath } from "../../workspace/git/raw-path.ts";
import { authorshipBy, type CommandRecord } from "./authorship.ts";
import type { ScanResult } from "./file-index.ts";

/** A folder with a changed file in it goes with that file. Any other is judged as a deleted file is. */
export function folderChangesOf(
  command: CommandRecord,
  { authorship, files }: { authorship: Authorship; files: readonly FileChange[] },
  { changes, removedFolders, addedFolders, filledFolders }: ScanResult,
): FolderChanges {
  if (addedFolders.length + Object.keys({ ...removedFolders, ...filledFolders }).length === 0) return {};
  const foldersOf = (some: readonly FileChange[]) => new Set(some.flatMap(({ path }) => parentFolders(path)));
  const [own, withFiles, judge] = [foldersOf(files), foldersOf(changes), authorshipBy(command)];
  const named = new Set(command.targets.folders?.flatMap((path) => [...parentFolders(path), path]));
  const isRemovedByIt = (path: RawPath) =>
    withFiles.has(path)
      ? own.has(path)
      : authorship === (named.has(path) ? "known" : judge({ path, before: null, after: null, modifiedAt: 0 }));
  // Test runs leave empty folders behind, so a new one counts only if the command names it or a folder inside it.
  const added = addedFolders.filter((path) =>
    withFiles.has(path) ? own.has(path) : authorship === "known" && named.has(path),
  );
  const only = (folders: Record<RawPath, number>, isWanted: (path: RawPath) => boolean) => {
    const entries = Object.entries(folders).filter(([path]) => isWanted(path));
    return entries.length > 0 ? Object.fromEntries(entries) : undefined;
  };
  return {
    removedFolders: only(removedFolders, isRemovedByIt),
    addedFolders: added.length > 0 ? added : undefined,
    filledFolders: only(filledFolders, (path) => own.has(path)),
  };
}
