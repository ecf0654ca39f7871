import { forkFrom } from "../../agent/fork.ts";
import type { AttemptGate } from "../../environment/attempt-gate.ts";
import type { AttemptsSpec } from "../../store/agent-spec.ts";
import { type AgentRecord, isInterrupted, isRunning, type Outcome } from "../../store/agents.ts";
import { attemptsOf, saveSelection } from "../../store/attempts.ts";
import type { Mail } from "../../store/inbox.ts";
import type { Store } from "../../store/store.ts";
import type { LiveAgent } from "../../tree/lifecycle.ts";
import type { Tree } from "../../tree/tree.ts";
import type { Driver, Turn } from "../driver.ts";
import type { Inspectors } from "../inspectors/inspectors.ts";
import { attemptSpec } from "./attempt-specs.ts";
import { rank } from "./judge.ts";
import { byRule, candidatesAmong, type Finished } from "./ranking.ts";

const CARRY_ON = "[Your last try at this did not succeed. Carry on.]";

export interface AttemptsServices {
  store: Store;
  tree: Tree;
  inspectors: Inspectors;
  /** For each running group's id, the callback to run when one of its members changes. */
  groupWatchers: Map<string, () => void>;
}

const hasSucceeded = (outcome: Outcome | null) => outcome?.state === "done" && outcome.note === null;

/**
 * Runs a task with `attempts` as a group: starts the attempts, has one chosen, and answers as that one did. Each step
 * is stored before it has any effect, so a recovered task goes on from there and never lands a second attempt.
 */
export class AttemptsDriver implements Driver {
  readonly #id: string;
  readonly #gate: AttemptGate;

  constructor(
    private readonly agent: LiveAgent,
    gate: AttemptGate,
    private readonly services: AttemptsServices,
  ) {
    this.#id = agent.record.id;
    this.#gate = gate;
  }

  async turn({ signal }: Turn): Promise<Outcome> {
    const { store, tree, groupWatchers } = this.services;
    const gate = this.#gate;
    signal.throwIfAborted();
    gate.open();
    groupWatchers.set(this.#id, () => this.#openWorktreesTogether());
    this.#deliverPrompt();
    for (const attempt of this.#attempts.filter(isInterrupted)) tree.restartMember(this.#id, attempt);

    if (!gate.selection.chosen) await this.#choose(signal);
    while (!gate.selection.isFinal) {
      await this.#until(() => !isRunning(this.#chosen));
      // A suspension also makes it stop running, but it has not ended.
      signal.throwIfAborted();
      this.#afterChosenEnded();
    }
    await this.#until(() => !this.#attempts.some(isRunning));
    signal.throwIfAborted();
    for (const attempt of this.#attempts) if (attempt.id !== gate.selection.chosen) await gate.discardKept(attempt);
    store.inbox.markDelivered(store.inbox.pending(this.#id).filter(({ kind }) => kind === "report"));
    return this.#outcome();
  }

  close(): void {
    this.#gate.close();
    this.services.groupWatchers.delete(this.#id);
  }

  get #attempts(): AgentRecord[] {
    return attemptsOf(this.services.store, this.#id);
  }

  get #chosen(): AgentRecord {
    return this.services.store.agents.get(this.#gate.selection.chosen ?? "");
  }

  /** The task's unread mail, without its members' reports. */
  get #mail(): Mail[] {
    const { inbox, agents } = this.services.store;
    const members = new Set(agents.childrenOf(this.#id).map(({ id }) => id));
    return inbox.pending(this.#id).filter(({ sender }) => !members.has(sender ?? ""));
  }

  /** Starts the attempts. A task that is resumed goes on with its chosen attempt, or with all if none was chosen. */
  #deliverPrompt(): void {
    const { store, tree } = this.services;
    const { spec } = this.agent.record;
    const [mail, existing, before] = [this.#mail, this.#attempts, this.#gate.selection];
    const prompts = mail.flatMap((item) => (item.kind === "prompt" ? item.text : []));
    if (prompts.length === 0 && !before.hasEnded) return;

    const prompt = prompts.join("\n\n") || `${store.inbox.lastPrompt(this.#id)}\n\n${CARRY_ON}`;
    const selection = before.chosen
      ? { ...before, hasNonePassed: false, hasEnded: false }
      : { round: before.round + Math.sign(existing.length) };
    // A forked task holds its parent's conversation as it was at the call, however long the task has waited since.
    const fork = forkFrom(store, this.#id);
    const launches = Array.from({ length: (spec.driver as AttemptsSpec).count }, (_, index) => {
      const resumes = existing.find((attempt) => attempt.spec.attempt === index + 1)?.id;
      const onCreate = (id: string) => {
        if (!resumes) fork(id);
        for (const { id: _, sender, ...letter } of mail)
          if (letter.kind !== "prompt") store.inbox.post(id, sender, letter);
        store.inbox.markDelivered(mail);
        saveSelection(store, this.#id, selection);
      };
      return {
        spec: attemptSpec(spec, index + 1),
        spawnKey: `${this.#id}/attempt:${index}`,
        prompt,
        resumes,
        onCreate,
      };
    });
    tree.spawn(
      this.#id,
      launches.filter(({ resumes }) => !before.chosen || resumes === before.chosen),
    );
  }

  /** When the first attempt gets a slot, all get their worktrees, so that those that queue start from the same files. */
  #openWorktreesTogether(): void {
    const running = this.#attempts.filter(isRunning);
    if (!running.some(({ state }) => state === "working")) return;
    this.services.groupWatchers.delete(this.#id);
    for (const attempt of running) this.#gate.prepareWorktree(attempt);
  }

  /** Passes mail on while it waits. Rejects if the task is stopped. */
  async #until(isReached: () => boolean): Promise<void> {
    for (;;) {
      this.#forwardMail();
      if (isReached()) return;
      await Promise.race([this.agent.untilWoken(), this.#gate.changed]);
    }
  }

  /** Mail goes to all attempts until they have finished, and after that to the chosen one. */
  #forwardMail(): void {
    const { store, tree } = this.services;
    const { trials, chosen } = this.#gate.selection;
    const recipients = this.#attempts.filter(({ id }) => !trials || id === chosen);
    for (const mail of this.#mail) {
      const { id: _, sender, ...letter } = mail;
      store.transaction(() => {
        const reached = recipients.filter(({ id }) => tree.post(id, letter, sender));
        if (reached.length > 0) store.inbox.markDelivered([mail]);
      });
    }
    if (!trials && [...this.#gate.waiting.keys()].some((id) => store.inbox.hasPending(id))) this.#gate.notify();
  }

  async #choose(signal: AbortSignal): Promise<void> {
    const { store } = this.services;
    const gate = this.#gate;
    const hasFinished = ({ id }: AgentRecord) =>
      gate.waiting.has(id) && (gate.selection.trials !== undefined || !store.inbox.hasPending(id));
    await this.#until(() => this.#attempts.filter(isRunning).every(hasFinished));
    signal.throwIfAborted();
    const arrived = [...gate.waiting].flatMap(([id, { trial }]) => (trial ? [[id, trial] as const] : []));
    const trials = gate.selection.trials ?? Object.fromEntries(arrived);
    gate.update({ trials });

    const finished = this.#attempts.filter(isRunning).flatMap((agent): Finished[] => {
      const trial = trials[agent.id];
      return trial ? [{ agent, trial, proof: store.worktrees.latestOf(agent.id)?.proof }] : [];
    });
    const candidates = candidatesAmong(finished);
    const ranked =
      candidates.length > 0
        ? await rank(candidates, { ...this.services, task: this.agent.record, gate, signal })
        : null;
    signal.throwIfAborted();
    // The user may have stopped a candidate meanwhile.
    const chosen = ranked?.ranking.find((id) => gate.waiting.has(id));
    if (chosen) gate.update({ ...ranked, chosen });
    else gate.update({ chosen: this.#bestOfFailed(finished), hasNonePassed: true, isFinal: true });
  }

  /** The attempt that is most worth keeping: one that finished its changes, else one that has any, else the first. */
  #bestOfFailed(finished: readonly Finished[]): string | undefined {
    const { worktrees } = this.services.store;
    const [best] = finished.filter(({ trial }) => trial.result !== "unchanged").sort(byRule);
    const attempts = this.#attempts;
    return (best?.agent ?? attempts.find(({ id }) => worktrees.latestOf(id)?.state === "kept") ?? attempts[0])?.id;
  }

  /** Goes on to the next best if nothing of the chosen attempt has landed, and the user had no part in that. */
  #afterChosenEnded(): void {
    const { store } = this.services;
    const { ranking = [], trials, wasReviewed } = this.#gate.selection;
    const { id, state, outcome } = this.#chosen;
    const worktrees = store.worktrees.madeFor(id).filter(({ isByHand }) => !isByHand);
    const hadNothingToMerge = hasSucceeded(outcome) && trials?.[id]?.result === "unchanged";
    if (worktrees.some(({ hasMerged }) => hasMerged) || hadNothingToMerge || wasReviewed || state === "stopped") {
      this.#gate.update({ isFinal: true });
      return;
    }
    const next = ranking.find((candidate) => isRunning(store.agents.get(candidate)));
    this.#gate.update(next ? { chosen: next } : { chosen: ranking[0], hasNonePassed: true, isFinal: true });
  }

  #outcome(): Outcome {
    const outcome = this.#chosen.outcome as Outcome;
    if (!this.#gate.selection.hasNonePassed || !hasSucceeded(outcome)) return outcome;
    const { count } = this.agent.record.spec.driver as AttemptsSpec;
    return { ...outcome, state: "failed", note: `None of its ${count} attempts passed the merge, so nothing landed.` };
  }
}
