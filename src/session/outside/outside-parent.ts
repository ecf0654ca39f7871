import { describeSharedFallback } from "../../agent/worktree-messages.ts";
import { UsageError } from "../../base/errors.ts";
import { checkLimit, LIMITS } from "../../base/limits.ts";
import { listOf } from "../../base/text.ts";
import type { OutsideState, OutsideTask, StartedTask } from "../../contract/outside-parent.ts";
import { scopeRemarks } from "../../drivers/task-scope.ts";
import { isOfOutsideParent, OUTSIDE_KEY_PREFIX } from "../../store/agent-spec.ts";
import { isInterrupted } from "../../store/agents.ts";
import type { Delivery } from "../../tree/messaging.ts";
import type { RunParts } from "../runs.ts";
import { allowedTasks } from "./start-restrictions.ts";

const MAX_TITLES = 5;

/** What another program does as the parent of children in this session. The main agent takes no turn for it. */
export class OutsideParent {
  constructor(
    private readonly parts: RunParts,
    /** Called just before work may start. */
    private readonly beginRun: () => void,
  ) {}

  /** With a `key` that was used before, this starts nothing and returns the same agents. */
  async start(wanted: readonly OutsideTask[], key: string): Promise<StartedTask[]> {
    const { store, tree, spawner, branch, closing } = this.parts;
    // A key that is loaded is redacted, if a task contains it.
    await this.parts.preloadKey(tree.main.spec.driver.model);
    const tasks = await allowedTasks(this.parts, wanted, key);
    const wasSuspended = this.#isSuspendedByProvider;
    if (wasSuspended) tree.recoverChildren(() => false);
    const titles = tasks.map(({ title }) => title);
    const title = `Tasks over MCP: ${listOf(titles, MAX_TITLES)}`;
    this.#prepare();
    if (tree.isQuiet) await branch?.begin(title, { isCommand: false });
    const job = tree.isQuiet ? store.outside.beginJob(tree.main.id, title) : null;
    try {
      const children = await spawner.spawn(tree.main, tasks, OUTSIDE_KEY_PREFIX + key, closing.signal);
      const ofScopes = scopeRemarks(store, tree.main, tasks, children);
      return children.map(({ id, spec }) => {
        const remarks = [spec.worktreeObstacle && describeSharedFallback(spec.worktreeObstacle), ofScopes.get(id)];
        const remark = remarks.filter(Boolean).join(" ");
        return { id, title: spec.title, role: spec.role, ...(remark && { remark }) };
      });
    } catch (error) {
      if (job !== null && tree.isQuiet) store.outside.withdrawJob(job);
      throw error;
    } finally {
      if (wasSuspended && !closing.signal.aborted) tree.recoverChildren(isOfOutsideParent);
    }
  }

  /** Carries on the children that a crash interrupted. Work that this process has suspended stays so. */
  async recover(): Promise<void> {
    if (!this.parts.tree.suspension) await this.#carryOn();
  }

  async send(to: string, text: string): Promise<Delivery> {
    const { tree } = this.parts;
    checkLimit(LIMITS.message, text);
    this.#requireOwn(to);
    if (!tree.suspension || this.#isSuspendedByProvider) await this.#carryOn();
    return tree.send(tree.main.id, to, text);
  }

  async stop(ids: readonly string[]): Promise<void> {
    for (const id of ids) this.#requireOwn(id);
    await Promise.all(ids.map((id) => this.parts.tree.stop(id, "It was stopped by its parent.")));
  }

  state(ids: readonly string[]): OutsideState {
    const { tree } = this.parts;
    return {
      isBusy: ids.some((id) => tree.isBusy(id)),
      questions: tree.questionsForOutside(),
      suspension: tree.suspension?.message ?? null,
    };
  }

  async #carryOn(): Promise<void> {
    const { store, tree, branch } = this.parts;
    if (!store.agents.childrenOf(tree.main.id).some((child) => isOfOutsideParent(child) && isInterrupted(child)))
      return;
    await this.parts.preloadKey(tree.main.spec.driver.model);
    this.#prepare();
    branch?.attributeToLastPrompt(tree.main.id);
    tree.recoverChildren(isOfOutsideParent);
  }

  #prepare(): void {
    this.beginRun();
    this.parts.lease.remember({ mode: this.parts.authority.mode });
  }

  /** A provider may be tried again. Only the user can raise a budget. */
  get #isSuspendedByProvider(): boolean {
    return this.parts.tree.suspension?.how.interruptedAs === "paused";
  }

  #requireOwn(id: string): void {
    const { store, session } = this.parts;
    let agent = store.agents.has(id) ? store.agents.get(id) : undefined;
    while (agent?.parent && !isOfOutsideParent(agent)) agent = store.agents.get(agent.parent);
    if (!agent?.parent || agent.session !== session) throw new UsageError(`${id} is not an agent that you started.`);
  }
}
