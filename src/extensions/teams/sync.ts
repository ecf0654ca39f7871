// Two-way sync between a team's notes and their copy in the project.
import { hash } from "node:crypto";
import { extname } from "node:path";
import { messageOf } from "../../base/errors.ts";
import type { NoteFolder } from "./note-folder.ts";

/** Each note's fingerprint after the last sync. This is stored. */
export type SyncedFingerprints = [note: string, fingerprint: string][];

/** Ignores line endings and the BOM, which an editor or git may change without changing the note. */
function fingerprintOf(content: Buffer | null): string | undefined {
  const text = content
    ?.toString("latin1")
    .replace(/^\xef\xbb\xbf/, "")
    .replaceAll("\r\n", "\n");
  return text === undefined ? undefined : hash("sha256", Buffer.from(text, "latin1"));
}

/** Copies each side's changes since the last sync to the other side. If both changed a note, both versions are kept. */
export function sync(team: NoteFolder, project: NoteFolder, last: Map<string, string>) {
  // If a whole folder is missing, for example on another branch, its notes are not treated as deleted.
  const synced = team.exists && project.exists ? last : new Map<string, string>();
  const result = { toProject: 0, toTeam: 0, deleted: 0, conflicts: [] as [string, string][], problems: [] as string[] };

  function put(side: NoteFolder, note: string, content: Buffer | null): void {
    if (content) side.write(note, content);
    else side.remove(note);
    result[content ? (side === team ? "toTeam" : "toProject") : "deleted"]++;
  }

  /** Syncs one note, and returns the content that both sides now have. */
  function syncNote(note: string): Buffer | null {
    const [ours, theirs] = [team.read(note), project.read(note)];
    const [ourFingerprint, theirFingerprint, before] = [fingerprintOf(ours), fingerprintOf(theirs), synced.get(note)];
    if (ourFingerprint === theirFingerprint) return ours;
    // If one side changed the note and the other deleted it, the change wins.
    if (ourFingerprint === before || (!ours && theirFingerprint !== before)) {
      put(team, note, theirs);
      return theirs;
    }
    if (theirs && theirFingerprint !== before) {
      const copy = `${note.slice(0, note.length - extname(note).length)}.conflict-${theirFingerprint?.slice(0, 8)}${extname(note)}`;
      for (const side of [project, team]) side.write(copy, theirs);
      synced.set(copy, theirFingerprint ?? "");
      result.conflicts.push([note, copy]);
    }
    put(project, note, ours);
    return ours;
  }

  for (const note of new Set([...team.names(), ...project.names(), ...synced.keys()])) {
    try {
      const fingerprint = fingerprintOf(syncNote(note));
      if (fingerprint) synced.set(note, fingerprint);
      else synced.delete(note);
    } catch (error) {
      result.problems.push(`Skipped the note ${note}. ${messageOf(error)}`);
    }
  }
  return { ...result, synced: [...synced] satisfies SyncedFingerprints };
}
