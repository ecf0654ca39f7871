import { waitAtMost } from "../../base/async.ts";
import type { RemoteFiles, RemoteFilesOptions } from "../../environment/remote-files.ts";
import type { Environment } from "../../process/processes.ts";
import type { Dispatcher } from "../../remote/transport.ts";
import type { RemoteSettings } from "../../settings/remote.ts";
import { type AgentRecord, isInterrupted } from "../../store/agents.ts";
import type { Store } from "../../store/store.ts";
import { describeLateWork, RemoteState } from "./remote-state.ts";

/** How long a closing session waits for a silent server to take its cancellations, and for its refs to be deleted. */
const CANCEL_MS = 500;
const CLEAN_UP_MS = 10_000;

interface LinkServices {
  session: string;
  cwd: string;
  env: Environment;
  settings: RemoteSettings;
  store: Store;
  workspace: RemoteFilesOptions["workspace"];
  dispatcher?: Dispatcher;
  warn(text: string): void;
}

/** A session's ways to its workers: the server and the git remote. Neither is loaded before a remote task needs it. */
export class RemoteLink {
  #dispatcher: Promise<Dispatcher> | undefined;
  #serverCheck: Promise<void> | undefined;
  #files: Promise<RemoteFiles> | undefined;
  readonly #cancelling = new Set<Promise<unknown>>();
  readonly #cleaning = new Set<Promise<unknown>>();

  constructor(private readonly services: LinkServices) {}

  /** It does not check the server, so that a task that has left is not lost if that is away at recovery. */
  dispatcher(): Promise<Dispatcher> {
    const { settings, session, env, dispatcher } = this.services;
    if (dispatcher) return Promise.resolve(dispatcher);
    this.#dispatcher ??= import("../../remote/dispatcher.ts")
      .then(({ openDispatcher }) => openDispatcher(settings, { session, env }))
      .catch((error) => {
        // A certificate that was missing may be there by the next task.
        this.#dispatcher = undefined;
        throw error;
      });
    return this.#dispatcher;
  }

  files(): Promise<RemoteFiles> {
    const { workspace, session, cwd, settings } = this.services;
    this.#files ??= import("../../environment/remote-files.ts").then(
      ({ RemoteFiles }) => new RemoteFiles({ workspace, session, cwd, gitRemote: settings.gitRemote }),
    );
    return this.#files;
  }

  /** Throws if no task could leave. */
  async check(): Promise<void> {
    await (await this.files()).repository();
    const { settings, env, dispatcher } = this.services;
    if (dispatcher) return;
    this.#serverCheck ??= import("../../remote/dispatcher.ts")
      .then(({ checkServer }) => checkServer(settings, env))
      .catch((error) => {
        // The server may be up by the next task.
        this.#serverCheck = undefined;
        throw error;
      });
    await this.#serverCheck;
  }

  cancel(task: string): void {
    track(
      this.#cancelling,
      this.dispatcher().then((dispatcher) => dispatcher.cancel(task)),
    );
  }

  /** Cancels the task of an agent that was halted before its driver had joined that. */
  onChange(agent: AgentRecord): void {
    if (agent.endedAt !== null) this.#onEnded(agent);
    if (!isInterrupted(agent) || agent.spec.driver.kind !== "remote") return;
    const state = new RemoteState(this.services.store, agent.id);
    const { task } = state.saved;
    if (!task || task.isCancelled || task.isLost) return;
    this.cancel(task.id);
    state.saveTask({ isCancelled: true });
  }

  /** Ends what is left of the agent's remote work. Its interrupted descendants have ended with it, and without an event. */
  #onEnded(agent: AgentRecord): void {
    const { store, settings, warn } = this.services;
    const below = settings.gitRemote ? store.agents.descendantsOf(agent.id) : [];
    for (const { id, spec, endedAt } of [agent, ...below]) {
      if (spec.driver.kind !== "remote" || endedAt === null) continue;
      const state = new RemoteState(store, id);
      const { task } = state.saved;
      const isLeftOver = task !== undefined && !task.isLost;
      if (isLeftOver) this.cancel(task.id);
      if (isLeftOver && task.worker) {
        // The refs stay, as they are the only way to its work.
        state.saveTask({ isCancelled: true });
        const text = describeLateWork(task);
        if (id === agent.id && !store.worktrees.latestOf(id)?.notes?.includes(text)) warn(`"${spec.title}": ${text}`);
        continue;
      }
      if (isLeftOver) state.saveTask({ isCancelled: true, isLost: true });
      if (isLeftOver || id === agent.id)
        track(
          this.#cleaning,
          this.files().then((files) => files.forget(id)),
        );
    }
  }

  async close(): Promise<void> {
    // A cancellation may need a connection first.
    await waitAtMost(CLEAN_UP_MS, Promise.allSettled([this.#dispatcher, ...this.#cleaning]));
    if (this.#cancelling.size > 0) await waitAtMost(CANCEL_MS, Promise.all(this.#cancelling));
    await this.#dispatcher?.then((dispatcher) => dispatcher.close()).catch(() => {});
  }
}

function track(pending: Set<Promise<unknown>>, work: Promise<unknown>): void {
  const settled: Promise<unknown> = work.catch(() => {}).then(() => pending.delete(settled));
  pending.add(settled);
}
