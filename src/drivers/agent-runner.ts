import type { AgentEvent } from "../contract/events.ts";
import type { AgentEnvironment } from "../environment/agent-environment.ts";
import { type AgentHookServices, AgentHooks } from "../environment/agent-hooks.ts";
import { AnswerChecks } from "../environment/answer-checks.ts";
import type { SessionEnvironments } from "../environment/session-environments.ts";
import { scopeNotice } from "../policy/scope/scope.ts";
import { isGroup } from "../store/agent-spec.ts";
import type { Outcome } from "../store/agents.ts";
import type { LiveAgent, Runner } from "../tree/lifecycle.ts";
import type { Tree } from "../tree/tree.ts";
import { blockedOutcome } from "./blocked.ts";
import type { Driver, Turn } from "./driver.ts";
import type { PlanReview } from "./plan-review.ts";

export interface RunnerServices extends AgentHookServices {
  environments: SessionEnvironments;
  /** Unset if no user can approve a plan. The plan is then the answer. */
  plans?: PlanReview;
  /** A function, because the tree creates the main agent's runner in its own constructor. */
  tree(): Tree;
  emit(agent: string, event: AgentEvent): void;
}

/** Wraps a driver with what every kind of agent gets: its environment, hooks, answer checks and merge. */
export class AgentRunner implements Runner {
  readonly #answerChecks: AnswerChecks;
  /** The environment for which the driver was last opened. */
  #environment: AgentEnvironment | undefined;
  #hasStarted = false;

  constructor(
    private readonly agent: LiveAgent,
    private readonly driver: Driver,
    private readonly services: RunnerServices,
  ) {
    this.#answerChecks = new AnswerChecks(agent.record.id, services);
  }

  async turn(signal: AbortSignal, isRecovering: boolean): Promise<Outcome> {
    const { store, environments } = this.services;
    const { id, parent, spec } = this.agent.record;
    const hasPrompt = store.inbox.hasPending(id, "prompt");
    if (hasPrompt) this.#answerChecks.reset();
    const isStarting = parent !== null && !this.#hasStarted && hasPrompt;
    this.#hasStarted = true;

    const environment = await environments.open(this.agent, signal);
    if (environment !== this.#environment) await this.driver.open?.(environment, signal);
    this.#environment = environment;
    await environments.updateToParent(this.agent.record);
    const hooks = new AgentHooks(this.agent.record, environment, signal, this.services);
    const turn = { signal, isRecovering, environment, hooks };
    // Hooks and answer checks apply to a group's members, and not to the group itself.
    if (isGroup(spec)) return this.driver.turn(turn);
    if (isStarting) await hooks.onStart();
    const scope = isStarting && scopeNotice(spec);
    if (scope) store.inbox.post(id, null, { kind: "notice", text: scope });
    return this.#untilAccepted(turn).finally(() => {
      environment.overrides = environment.overrides?.forNextTurn?.();
    });
  }

  merge(signal: AbortSignal): Promise<void> {
    return this.services.environments.merge(this.agent.record, signal);
  }

  setWorkAside(outcome: Outcome): Promise<void> {
    return this.services.environments.setWorkAside(this.agent.record, outcome);
  }

  async close(outcome: Outcome, isInterrupted: boolean): Promise<void> {
    try {
      await this.driver.close?.();
    } finally {
      await this.services.environments.close(this.agent.record, outcome, isInterrupted);
    }
  }

  /** Runs the driver again each time that an extension sends its answer back, or the user decides on its plan. */
  async #untilAccepted(turn: Turn): Promise<Outcome> {
    const { store, tree } = this.services;
    const { id, parent, spec } = this.agent.record;
    const { hooks } = turn;
    for (let { isRecovering } = turn; ; isRecovering = false) {
      const outcome = await this.driver.turn({ ...turn, isRecovering });
      const hasSucceeded = outcome.state === "done" && outcome.note === null;
      const blocked = hasSucceeded && this.#asBlocked(outcome);
      // No hook or schema judges this answer: sending it back would take away the child's way to give up.
      if (blocked && !spec.isPersistent) await hooks.onFailure(blocked);
      if (blocked) return blocked;
      // A child that waits for reports or has unread mail has not given its final answer.
      // A persistent agent answers each task, so for it only reports count.
      const expectsMore =
        parent && (tree().hasBusyChild(id) || store.inbox.hasPending(id, spec.isPersistent ? "report" : undefined));
      if (!hasSucceeded && parent) await hooks.onFailure(outcome);
      if (!parent && hooks.stopReason) await tree().stopUntilNextPrompt(hooks.stopReason);
      if (!hasSucceeded || expectsMore) return outcome;
      const accepted = await this.#answerChecks.judge(outcome, hooks);
      if (!accepted) continue;
      const mayBePlan = !parent && accepted.note === null;
      if (!mayBePlan || !(await this.services.plans?.review(this.agent, accepted.answer, turn.signal))) return accepted;
    }
  }

  /** A child that has yet to hear from its own children is not blocked yet: its next answer decides. */
  #asBlocked({ answer }: Outcome): Outcome | null {
    const { store, tree } = this.services;
    const { id, parent } = this.agent.record;
    const blocked = parent === null ? null : blockedOutcome(answer);
    return blocked && !tree().hasBusyChild(id) && !store.inbox.hasPending(id, "report") ? blocked : null;
  }
}
