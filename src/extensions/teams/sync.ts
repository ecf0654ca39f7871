import { createHash } from "node:crypto";
import { extname } from "node:path";
import { messageOf } from "../../base/errors.ts";
import type { NoteFolder } from "./note-folder.ts";

/** Each note with its fingerprint, as of the last sync. */
export type Agreed = [note: string, fingerprint: string][];

/** An editor or git that changes only the line ends or the BOM has not changed the note. */
function fingerprintOf(content: Buffer | null): string | undefined {
  const text = content
    ?.toString("latin1")
    .replace(/^\xef\xbb\xbf/, "")
    .replaceAll("\r\n", "\n");
  return text === undefined ? undefined : createHash("sha256").update(text, "latin1").digest("hex");
}

/** Brings each side's changes since the last sync to the other. No version of a note that anyone changed is lost. */
export function sync(team: NoteFolder, project: NoteFolder, last: Map<string, string>) {
  // A folder that is missing as a whole, as on another branch, deletes nothing.
  const agreed = team.exists && project.exists ? last : new Map<string, string>();
  const result = { toProject: 0, toTeam: 0, deleted: 0, conflicts: [] as [string, string][], problems: [] as string[] };

  function put(side: NoteFolder, note: string, content: Buffer | null): void {
    if (content) side.write(note, content);
    else side.remove(note);
    result[content ? (side === team ? "toTeam" : "toProject") : "deleted"]++;
  }

  /** Returns what both sides now hold. */
  function settle(note: string): Buffer | null {
    const [ours, theirs] = [team.read(note), project.read(note)];
    const [ourPrint, theirPrint, before] = [fingerprintOf(ours), fingerprintOf(theirs), agreed.get(note)];
    if (ourPrint === theirPrint) return ours;
    // A change beats a deletion.
    if (ourPrint === before || (!ours && theirPrint !== before)) {
      put(team, note, theirs);
      return theirs;
    }
    if (theirs && theirPrint !== before) {
      const copy = `${note.slice(0, note.length - extname(note).length)}.conflict-${theirPrint?.slice(0, 8)}${extname(note)}`;
      for (const side of [project, team]) side.write(copy, theirs);
      agreed.set(copy, theirPrint ?? "");
      result.conflicts.push([note, copy]);
    }
    put(project, note, ours);
    return ours;
  }

  for (const note of new Set([...team.names(), ...project.names(), ...agreed.keys()])) {
    try {
      const fingerprint = fingerprintOf(settle(note));
      if (fingerprint) agreed.set(note, fingerprint);
      else agreed.delete(note);
    } catch (error) {
      result.problems.push(`Skipped the note ${note}. ${messageOf(error)}`);
    }
  }
  return { ...result, agreed: [...agreed] satisfies Agreed };
}
