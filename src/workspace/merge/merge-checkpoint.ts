import { join } from "node:path";
import type { NewCheckpoint } from "../../store/checkpoints.ts";
import { promptBehind } from "../../store/prompt-origin.ts";
import type { WorktreeRecord } from "../../store/worktrees.ts";
import { diskFileAt } from "../disk.ts";
import { emptyFoldersAbove } from "../empty-folders.ts";
import type { RawPath } from "../git/raw-path.ts";
import type { WorkspaceServices } from "../services.ts";
import { ContentStore } from "../versions/content-store.ts";
import { isSameVersion } from "../versions/file-version.ts";

/** Saves both versions of each staged file, and returns the checkpoint that is stored when they land. */
export function checkpointOfMerge(
  { store, home }: WorkspaceServices,
  { id, agent, session, title }: WorktreeRecord,
  { target, root, staging, paths }: { target: string; root: string; staging: string; paths: readonly RawPath[] },
): NewCheckpoint | undefined {
  if (!agent || !store.sessions.get(session) || !store.agents.has(agent)) return undefined;
  const contents = ContentStore.ofSession(home, session);
  const save = (side: string, path: RawPath) => {
    const file = diskFileAt(join(staging, side), path);
    return file && contents.saveStaged(file);
  };
  const files = paths
    .map((path) => ({ path, before: save("old", path), after: save("new", path) }))
    .filter(({ before, after }) => !isSameVersion(before, after));
  const author = { agent, prompt: promptBehind(store, agent), authorship: "known" } as const;
  const filledFolders = emptyFoldersAbove(root, files);
  return { ...author, session, place: target, kind: "merge", label: title, source: id, files, filledFolders };
}
