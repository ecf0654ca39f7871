import { chooseRemote, NO_GIT_REMOTE } from "../workspace/parcel/choose-remote.ts";
import type { ParcelRef } from "../workspace/parcel/parcel.ts";
import { SessionParcels } from "../workspace/parcel/session-parcels.ts";
import type { Workspace } from "../workspace/workspace.ts";
import type { Worktree } from "../workspace/worktree/worktree.ts";

export interface RemoteFilesOptions {
  workspace: Workspace;
  session: string;
  /** The session's directory. */
  cwd: string;
  /** The setting `remote.gitRemote`. */
  gitRemote: string | null | undefined;
}

/** Takes the files of a session's remote children to the git remote, and brings their work back. */
export class RemoteFiles {
  #parcels: Promise<SessionParcels> | undefined;

  constructor(private readonly options: RemoteFilesOptions) {}

  /** The remote's URL, without a login. Rejects if the setting is missing or wrong. */
  async repository(): Promise<string> {
    return (await this.#open()).remote.name;
  }

  async send(
    worktree: Worktree,
    task: { agent: string; turn: number | string },
    note: object,
    signal: AbortSignal,
  ): Promise<ParcelRef> {
    return (await this.#open()).send(worktree, task, note, signal);
  }

  /** Puts the result's changes into the worktree, and returns its note. It is safe to repeat. */
  async receive(worktree: Worktree, sent: ParcelRef, result: ParcelRef, signal: AbortSignal): Promise<unknown> {
    return (await this.#open()).receive(worktree, sent, result, signal);
  }

  /** Deletes all of the agent's refs. Never rejects. Do not call it for an interrupted agent. */
  async forget(agent: string): Promise<void> {
    const parcels = await this.#open().catch(() => null);
    await parcels?.forget(agent);
  }

  /** Keeps only a success, because the user may yet add the remote or trust the project. */
  #open(): Promise<SessionParcels> {
    const { workspace, session, cwd, gitRemote } = this.options;
    async function open() {
      if (!gitRemote) throw new Error(NO_GIT_REMOTE);
      const sender = await workspace.senderIn(cwd);
      const { git, remote } = await chooseRemote(sender, gitRemote);
      return new SessionParcels(sender, session, git, remote);
    }
    this.#parcels ??= open().catch((error) => {
      this.#parcels = undefined;
      throw error;
    });
    return this.#parcels;
  }
}
