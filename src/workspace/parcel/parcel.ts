// A parcel takes files and a note to another machine, as a commit under `refs/covey/` on a git remote. That commit
// holds only the note. Its parent holds the files, so that many parcels can share them.
import type { Secrets } from "../../secrets/secrets.ts";
import type { Git } from "../git/git.ts";
import { toRaw } from "../git/raw-path.ts";
import type { RepositoryLocation } from "../git/repository.ts";
import type { RepositoryGuard } from "../git/repository-guard.ts";
import { createCommit, readBlob, writeBlob } from "../git/trees.ts";
import type { WorkspaceServices } from "../services.ts";

export interface ParcelRef {
  ref: string;
  /** The receiver checks that the ref holds this commit. */
  commit: string;
}

/** A session's repository, as the place that parcels are sent from. */
export interface Sender {
  services: WorkspaceServices;
  guard: RepositoryGuard;
  location: RepositoryLocation;
}

interface Contents {
  note: unknown;
  /** For the user, such as which files were left out. */
  notices: string[];
  patches?: Patch[];
}

/** Work that was not merged on the worker. The text is raw: one character for each byte. */
export interface Patch {
  title: string;
  text: string;
}

const NOTE_FILE = "note.json";

export const filesOf = ({ commit }: ParcelRef): string => `${commit}^`;

/** Returns the parcel's commit. `files` is a commit too. */
export async function writeParcel(git: Git, files: string, contents: Contents, secrets: Secrets): Promise<string> {
  const blob = await writeBlob(git, toRaw(secrets.stringify(contents)));
  const tree = await git.runTrimmed(["mktree"], { input: `100644 blob ${blob}\t${NOTE_FILE}\n` });
  return createCommit(git, tree, [files], "A note of Covey's");
}

export async function readParcel(git: Git, { commit }: ParcelRef): Promise<Required<Contents>> {
  const { note, notices, patches } = JSON.parse(String(await readBlob(git, `${commit}:${NOTE_FILE}`)));
  return {
    note,
    notices: Array.isArray(notices) ? notices.map(String) : [],
    patches: Array.isArray(patches)
      ? patches.map((one) => ({ title: String(one?.title), text: String(one?.text) }))
      : [],
  };
}
