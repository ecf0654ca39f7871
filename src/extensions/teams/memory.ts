import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import type { Host } from "../../api/index.ts";
import { messageOf } from "../../base/errors.ts";
import { count } from "../../base/text.ts";
import { isSameName } from "../crew/names.ts";
import { NoteFolder } from "./note-folder.ts";
import { type Agreed, sync } from "./sync.ts";

/** A team's notes. Members work on those in the user directory, and only a sync writes to the project. */
export class Memory {
  constructor(private readonly team: { host: Host; id: string; readonly name: string }) {}

  get folder(): string {
    return join(this.team.host.home, "teams", this.team.id, "memory");
  }

  get notes(): NoteFolder {
    return new NoteFolder(this.folder, this.team.host.home);
  }

  /** Takes over what earlier teams of its name left in the project. The team exists even if that fails. */
  inherit(): void {
    const { host, name } = this.team;
    try {
      mkdirSync(this.folder, { recursive: true, mode: 0o700 });
      for (const problem of this.#sync().problems) host.warn(problem);
    } catch (error) {
      host.warn(`The team ${name} starts without its earlier notes. ${messageOf(error)}`);
    }
  }

  sync(): string {
    const { toProject, toTeam, deleted, conflicts, problems } = this.#sync();
    const lines = [
      `Synced with ${this.#inProject.path}: ${count(toProject, "note")} to the project, ${toTeam} from it, ${deleted} deleted.`,
      ...conflicts.map(([note, copy]) => `Both sides changed ${note}. The project's version is now ${copy}.`),
      ...problems,
    ];
    return lines.join("\n");
  }

  describe(): string {
    return `${this.folder}\n${this.notes.names().join("\n") || "It has no notes."}`;
  }

  #sync() {
    const { records } = this.team.host;
    const key = `${this.team.id}/synced`;
    const result = sync(this.notes, this.#inProject, new Map(records.get<Agreed>(key)));
    records.set(key, result.agreed);
    return result;
  }

  get #inProject(): NoteFolder {
    const { host, name } = this.team;
    const shelf = join(host.project.root, ".covey/team-memory");
    const existing = existsSync(shelf) ? readdirSync(shelf).filter((one) => isSameName(one, name)) : [];
    return new NoteFolder(join(shelf, existing.includes(name) ? name : (existing[0] ?? name)), host.project.root);
  }
}
