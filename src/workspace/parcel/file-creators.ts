import type { Store } from "../../store/store.ts";
import type { RawPath } from "../git/raw-path.ts";

/** `unsure`: the file appeared while an agent's command ran, so the user may have saved it. */
export type Creator = "agent" | "unsure" | "user";

/** Tells who created a file in the checkout at `root`. A file of the user's stays theirs when an agent edits it. */
export function creatorsIn(store: Store, session: string, root: string): (path: RawPath) => Creator {
  const creators = new Map<RawPath, Creator>();
  for (const { place, agent, authorship, revertedBy, files } of store.checkpoints.inSession(session)) {
    if (agent === null || store.worktrees.find(place)) continue;
    for (const { path, before, after } of files) {
      // Whatever is found where a file was deleted, or its creation undone, is not the agent's.
      if (!before) creators.set(path, revertedBy ? "user" : authorship === "known" ? "agent" : "unsure");
      else if ((!after && !revertedBy) || !creators.has(path)) creators.set(path, "user");
    }
  }
  const merged = new Set(store.landings.filesMergedInto(root, session));
  return (path) => creators.get(path) ?? (merged.has(path) ? "agent" : "user");
}
