import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../../base/errors.ts";
import { oneLine } from "../../base/text.ts";
import { sessionFolder } from "../../store/session-folder.ts";
import type { Origin } from "../../store/worktrees.ts";
import type { Git } from "../git/git.ts";
import type { Worktree } from "../worktree/worktree.ts";
import { Batcher } from "./batcher.ts";
import type { GitRemote } from "./git-remote.ts";
import { applyResult } from "./incoming-work.ts";
import { commitOutgoing, type OutgoingFiles } from "./outgoing-files.ts";
import { type ParcelRef, type Patch, readParcel, type Sender, writeParcel } from "./parcel.ts";
import {
  checkParcel,
  isParcelRef,
  isStale,
  PARCEL_REFS,
  refsOfAgent,
  refsOfSession,
  taskRefOf,
} from "./parcel-refs.ts";
import { commitsAmong, publishedBase } from "./published-base.ts";
import { SharedResults } from "./shared-results.ts";

/** How long children share what was learnt of the remote and of the user's files. */
const SHARED_FOR_MS = 30_000;
const MAX_SWEPT = 200;

/** One session's parcels on one git remote. Children that work together share each push and fetch. */
export class SessionParcels {
  readonly #bases: SharedResults<string | null>;
  readonly #files: SharedResults<OutgoingFiles>;
  readonly #pushes = new Batcher<string, void>((refspecs, signal) => this.remote.push(refspecs, signal));
  readonly #fetches = new Batcher<[ParcelRef, ParcelRef], void>((pairs, signal) => this.#fetch(pairs, signal));
  readonly #deletions = new Batcher<string, void>((agents) => this.#deleteRefsOf(agents));
  readonly #shown = new Set<string>();
  #hasSwept = false;

  constructor(
    private readonly sender: Sender,
    private readonly session: string,
    private readonly git: Git,
    readonly remote: GitRemote,
  ) {
    this.#bases = new SharedResults(sender.services.clock, SHARED_FOR_MS);
    this.#files = new SharedResults(sender.services.clock, SHARED_FOR_MS);
  }

  async send(worktree: Worktree, task: { agent: string; turn: number | string }, note: object, signal: AbortSignal) {
    const { secrets, clock } = this.sender.services;
    worktree.throwIfDeleted();
    const { tree } = await worktree.work();
    const { origin, parent } = worktree.record;
    if (!origin) throw new Error("Its worktree was made by an older Covey, and cannot be sent to a worker.");
    const base = await this.#baseOf(origin, signal);
    const commitFiles = () => commitOutgoing(this.sender, worktree, { tree, base, origin });
    const files = await this.#files.get(`${tree} ${base} ${origin.head} ${parent}`, commitFiles, signal);
    this.#tell(worktree, files.notices);
    const commit = await writeParcel(this.git, files.commit, { note, notices: [] }, secrets);
    const ref = taskRefOf(this.session, task.agent, task.turn, clock.now());
    await this.#pushes.add(`+${commit}:${ref}`, signal);
    return { ref, commit };
  }

  async receive(worktree: Worktree, sent: ParcelRef, result: ParcelRef, signal: AbortSignal): Promise<unknown> {
    checkParcel(result);
    if (worktree.record.received !== result.commit)
      // One missing ref fails a whole batch.
      await this.#fetches.add([sent, result], signal).catch(() => this.#fetch([[sent, result]], signal));
    if ((await commitsAmong(this.git, [result.commit])).length === 0)
      throw new Error(`${result.ref} on ${this.remote.name} does not hold the commit that the worker reported.`);
    const { note, notices, patches } = await readParcel(this.git, result);
    await applyResult(worktree, result);
    for (const text of notices) worktree.note(text);
    for (const [at, patch] of patches.entries()) this.#keep(worktree, patch, `${result.commit.slice(0, 8)}-${at + 1}`);
    return note;
  }

  forget(agent: string): Promise<void> {
    return this.#deletions.add(agent);
  }

  #keep(worktree: Worktree, { title, text }: Patch, name: string): void {
    const folder = join(sessionFolder(this.sender.services.home, this.session), "patches");
    const file = join(folder, `${name}.patch`);
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    writeFileSync(file, text, { encoding: "latin1", mode: 0o600 });
    worktree.note(
      `The work of "${oneLine(title, 80)}" was not merged on the worker. To take it, use git apply ${file}`,
    );
  }

  #baseOf(origin: Origin, signal: AbortSignal): Promise<string | null> {
    return this.#bases.get(origin.head, (wanted) => publishedBase(this.git, this.remote, origin, wanted), signal);
  }

  /** Each parent learns it from its child's report, but the user is told once. */
  #tell(worktree: Worktree, notices: readonly string[]): void {
    if (notices.length === 0) return;
    worktree.update({ notes: [...new Set([...(worktree.record.notes ?? []), ...notices])] });
    for (const text of notices) {
      if (!this.#shown.has(text)) this.sender.services.warn(text);
      this.#shown.add(text);
    }
  }

  async #fetch(pairs: [sent: ParcelRef, result: ParcelRef][], signal: AbortSignal): Promise<void> {
    const commits = pairs.flat().map(({ commit }) => commit);
    const known = new Set(await commitsAmong(this.git, commits));
    const missing = pairs.filter(([, result]) => !known.has(result.commit));
    if (missing.length === 0) return;
    // No local ref leads to what was sent, so git would download it again.
    const tips = missing.flatMap(([{ commit }]) => (known.has(commit) ? `--negotiation-tip=${commit}` : []));
    const refs = missing.map(([, { ref }]) => ref);
    await this.remote.fetch(refs, tips, { signal });
  }

  async #deleteRefsOf(agents: string[]): Promise<void> {
    const prefixes = agents.map((agent) => refsOfAgent(this.session, agent));
    const list = async () => [...(await this.remote.list([`${PARCEL_REFS}*`])).keys()].filter(isParcelRef);
    const deleteOwn = async (refs: string[]) => {
      const own = refs.filter((ref) => prefixes.some((prefix) => ref.startsWith(prefix)));
      if (own.length > 0) await this.remote.push(own.map((ref) => `:${ref}`));
      return own.length > 0;
    };
    try {
      const refs = await list();
      // A worker that pushes a result later sees that its task's ref is gone, and deletes it. One may have come between.
      if (await deleteOwn(refs)) await deleteOwn(await list());
      if (!this.#hasSwept) await this.#sweep(refs);
    } catch (error) {
      this.sender.services.warn(
        `Refs under ${refsOfSession(this.session)} are left for a later sweep. ${messageOf(error)}`,
      );
    }
  }

  async #sweep(refs: readonly string[]): Promise<void> {
    const now = this.sender.services.clock.now();
    const stale = refs.filter((ref) => isStale(ref, now) && !ref.startsWith(refsOfSession(this.session)));
    this.#hasSwept = true;
    // The remote may keep this user from deleting another's refs.
    while (stale.length > 0) {
      const deletions = stale.splice(0, MAX_SWEPT).map((ref) => `:${ref}`);
      await this.remote.push(deletions).catch(() => stale.splice(0));
    }
  }
}
