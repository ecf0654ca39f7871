import { untilAborted } from "../../base/async.ts";
import type { Allowance, TurnInput } from "../../remote/turn.ts";
import type { RemoteSpec } from "../../store/agent-spec.ts";
import type { Outcome } from "../../store/agents.ts";
import type { LiveAgent } from "../../tree/lifecycle.ts";
import type { Driver, Turn } from "../driver.ts";
import { RemoteState } from "./remote-state.ts";
import type { RemoteServices } from "./services.ts";
import { TaskAllowance } from "./task-allowance.ts";
import { type OwnWorktree, TaskFollower } from "./task-follower.ts";
import { FRESH_ATTEMPT, TaskRecord } from "./task-record.ts";
import { sentMail } from "./worker-calls.ts";

/** Runs an agent's turns on workers. A turn is one task, or several if the budget changes under it. */
export class RemoteDriver implements Driver {
  readonly #state: RemoteState;

  constructor(
    private readonly agent: LiveAgent,
    private readonly services: RemoteServices,
  ) {
    this.#state = new RemoteState(services.store, agent.record.id);
  }

  async turn(turn: Turn): Promise<Outcome> {
    const { store, session, budgets, emit } = this.services;
    const [state, { id }, { worktree }] = [this.#state, this.agent.record, turn.environment];
    if (!worktree) throw new Error("A remote agent needs a worktree.");
    const { finished } = state.saved;
    // Covey was interrupted only after the answer, as during the merge.
    if (turn.isRecovering && finished && !store.inbox.hasPending(id)) return finished;
    const record = new TaskRecord({
      ...{ agent: id, session, store, state },
      onRefused: (tool, reason) => turn.hooks.onRefused(tool, reason),
      emit: (event) => emit({ ...event, agent: id }),
    });
    for (;;) {
      this.#dropUselessTask(record, worktree);
      const { task } = state.saved;
      if (!task) await this.agent.untilResumed();
      const allowance = new TaskAllowance(budgets.forAgent(id), { session, store, state }, task);
      if (!task)
        await this.#storeTask(turn, worktree, record, allowance).catch((error) => {
          allowance.release({ isSpent: false });
          throw error;
        });
      // The budget has changed while the files were being sent.
      if (!state.saved.task) continue;
      const parts = { ...turn, agent: this.agent, worktree, state, record, allowance, isJoined: task !== undefined };
      const outcome = await new TaskFollower(parts, this.services).follow();
      if (outcome) return outcome;
    }
  }

  /** A result is changes to the worktree that its task came from, so it is useless if that one's work is gone. */
  #dropUselessTask(record: TaskRecord, worktree: OwnWorktree): void {
    const { task } = this.#state.saved;
    if (!task || (!task.isLost && task.worktree === worktree.id)) return;
    const former = this.services.store.worktrees.find(task.worktree);
    const isFormerSettled = former?.state === "removed" && former.outcome !== "discarded" && !former.wasDeleted;
    if (!task.isLost && isFormerSettled) {
      this.#state.saveTask({ worktree: worktree.id });
      return;
    }
    if (!task.isLost) this.services.link.cancel(task.id);
    this.services.store.transaction(() => {
      record.dropAttempt();
      this.#state.save({ task: undefined });
    });
  }

  /** Sends the files, and stores the task before it is started, so that recovery joins it and starts no other. */
  async #storeTask(turn: Turn, worktree: OwnWorktree, record: TaskRecord, allowance: TaskAllowance): Promise<void> {
    const { store, session, link, secrets } = this.services;
    const [state, { id: agent }, { signal }] = [this.#state, this.agent.record, turn];
    const files = await link.files();
    const repository = await untilAborted(files.repository(), signal);
    await untilAborted(link.check(), signal);
    const first = await allowance.first(signal);
    worktree.throwIfDeleted();
    const number = state.saved.tasks + 1;
    state.save({ tasks: number });
    const input = secrets.redactValue(this.#input(turn, worktree, record, first));
    const parcel = await files.send(worktree, { agent, turn: number }, input, signal);
    signal.throwIfAborted();
    if (!allowance.binds) return allowance.release({ isSpent: false });
    const task = { id: `${session}/${agent}/${number}`, repository, parcel, worktree: worktree.id, allowance: first };
    store.transaction(() => {
      const [base, hasMail] = [state.saved.thread, input.mail.some(({ letter }) => letter.kind !== "notice")];
      state.save({ finished: undefined, task: { ...task, ...FRESH_ATTEMPT, base, hasMail, attempt: 1, held: {} } });
      allowance.store();
    });
  }

  #input({ environment, hooks }: Turn, worktree: OwnWorktree, record: TaskRecord, allowance: Allowance): TurnInput {
    const { store, settings, mode } = this.services;
    const { id, spec } = this.agent.record;
    environment.mergeNotices.post();
    return {
      agent: id,
      spec: {
        ...spec,
        cwd: worktree.record.subfolder,
        // These folders are on this machine.
        authority: { ...spec.authority, folders: undefined },
        driver: { ...(spec.driver as RemoteSpec), kind: "model" },
      },
      limits: {
        mode: mode(),
        rules: [...settings.permissions.rules, ...(spec.authority.denyRules ?? [])],
        disabledTools: [...settings.tools.disabled],
      },
      asksBeforeCalls: hooks.judgesCalls,
      wantsResults: hooks.hearsResults,
      conversation: record.conversation,
      mail: store.inbox.pending(id).map(sentMail),
      allowance,
    };
  }
}
