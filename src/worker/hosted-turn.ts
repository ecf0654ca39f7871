import { physicalPath } from "../base/paths.ts";
import { RefusalError } from "../base/refusal.ts";
import type { PermissionMode } from "../contract/enums.ts";
import type { SessionEvent } from "../contract/events.ts";
import type { Driver } from "../drivers/driver.ts";
import { type ApprovalAnswer, type ApprovalRequest, explain } from "../policy/policy.ts";
import { scopeNotice } from "../policy/scope/scope.ts";
import type { CallResult, TurnInput, TurnOutput } from "../remote/turn.ts";
import type { HostedParts, Hosting } from "../runtime/hosting.ts";
import { openSession } from "../runtime/open-session.ts";
import type { Services } from "../runtime/services.ts";
import type { SessionOptions } from "../session/session-options.ts";
import { type Settings, stricterMode } from "../settings/schema.ts";
import { isInterrupted } from "../store/agents.ts";
import { AllowanceBudget } from "./allowance.ts";
import { beyondApproval, checkChild, narrowSettings, narrowSpec } from "./authority.ts";
import { collectResults } from "./collect-results.ts";
import { reportProgress } from "./report-progress.ts";
import type { SessionLink } from "./session-link.ts";
import { sessionTools } from "./session-tools.ts";
import { storeAgent } from "./store-agent.ts";
import type { UnmergedWork } from "./task-checkout.ts";
import { worktreesOfTask } from "./task-folder.ts";
import { TaskMail } from "./task-mail.ts";
import { directoryIn } from "./turn-input.ts";
import type { UpdateSender } from "./update-sender.ts";

/** A command that ignores the request to end is killed after this, so that a stop takes less than a second. */
const STOP_GRACE_MS = 500;

interface TurnParts {
  /** The id for the session and its process scope. */
  id: string;
  root: string;
  input: TurnInput;
  /** Its store is this task's alone. */
  services: Services;
  link: SessionLink;
  updates: UpdateSender;
}

type Ending = Omit<TurnOutput, "updates">;

/** One turn of another machine's child, in a session of the worker's own. */
export class HostedTurn implements Hosting {
  readonly session: string;
  readonly root: string;
  readonly checkChild = checkChild;
  /** These two are set as the session opens. */
  #parts!: HostedParts;
  #mail!: TaskMail;
  #workersMode: PermissionMode = "plan";
  #isAllowanceSpent = false;
  #reportedRefusals = 0;

  constructor(private readonly task: TurnParts) {
    this.session = task.id;
    this.root = task.root;
  }

  /** Resolves once every process of the turn has ended. `signal` stops the agent. */
  async run(flags: Partial<SessionOptions>, signal: AbortSignal): Promise<Ending & { unmerged: UnmergedWork[] }> {
    const { id, root, input, services, link } = this.task;
    const worker = sessionTools(input, link, () => ({ tree: this.#parts.tree, mail: this.#mail }));
    const results: CallResult[] = [];
    const own = { worker, ...(input.wantsResults && { "worker-results": collectResults(results) }) };
    const extensions = { ...services.extensions, builtIn: { ...services.extensions.builtIn, ...own } };
    const session = await openSession(
      { ...services, extensions, hosting: this },
      {
        ...flags,
        cwd: directoryIn(root, input.spec.cwd),
        model: input.spec.driver.model,
        isHeadless: true,
        scopeId: id,
        stopOpening: signal,
        approve: (request, asking) => this.#approve(request, asking),
        onEvent: (event) => this.#onEvent(event),
      },
    );
    const { tree, budgets, preloadKey } = this.#parts;
    let killing: NodeJS.Timeout | undefined;
    function stop(): void {
      tree.stop(input.agent, "It was stopped.").catch((error) => tree.fail(error));
      killing = setTimeout(() => session.killProcesses(), STOP_GRACE_MS);
    }
    try {
      await preloadKey(tree.main.spec.driver.model);
      signal.throwIfAborted();
      this.#start();
      signal.addEventListener("abort", stop);
      await tree.untilEnded(input.agent);
      // Rejects if the tree has failed.
      await tree.untilQuiet();
      return { ...this.#ending(), results, spent: budgets.allowance?.spent, unmerged: await this.#unmergedWork() };
    } finally {
      signal.removeEventListener("abort", stop);
      clearTimeout(killing);
      await session.close();
    }
  }

  narrow(own: Settings): Settings {
    const { id, input, services } = this.task;
    this.#workersMode = own.permissions.mode;
    const worktree = { ...own.worktree, root: worktreesOfTask(services.home, id) };
    return { ...narrowSettings(own, input.limits), worktree };
  }

  onWired(parts: HostedParts): void {
    this.#parts = parts;
    this.#mail = new TaskMail(this.task.input.agent, this.task.services.store.inbox, parts.tree);
  }

  wrapDriver(agent: string, driver: Driver): Driver {
    const { input, services } = this.task;
    if (agent !== input.agent) return driver;
    return {
      open: async (environment, signal) => driver.open?.(environment, signal),
      close: () => driver.close?.(),
      turn: async (turn) => {
        this.#mail.dropOwnNotice(scopeNotice(input.spec) || "");
        this.#mail.release();
        const outcome = await driver.turn(turn);
        const expectsReports = this.#parts.tree.hasBusyChild(agent) || services.store.inbox.hasPending(agent, "report");
        if (!expectsReports) this.#mail.hold();
        return outcome;
      },
    };
  }

  #start(): void {
    const { id, input, services, link, updates } = this.task;
    const { store, clock } = services;
    const { tree, catalog, budgets } = this.#parts;
    budgets.allowance = new AllowanceBudget(input.allowance, {
      ...{ session: id, store, clock, link },
      parallelism: () => Math.max(1, tree.parallelism - 1),
      onSpent: (note) => {
        this.#isAllowanceSpent = true;
        tree.suspend(note, "stopped");
      },
    });
    store.transaction(() => storeAgent(store, tree.main, narrowSpec(input.spec, tree.main.spec, catalog), input));
    reportProgress(input.agent, store, this.#mail, updates);
    tree.recoverChildren(() => true);
    this.#mail.add(input.mail);
    this.#listen().catch((error) => link.closed.aborted || tree.fail(error));
  }

  async #listen(): Promise<never> {
    const { input, link } = this.task;
    const { tree, authority } = this.#parts;
    for (let known = { isPaused: false, mode: input.limits.mode }; ; ) {
      const { mail, isPaused, mode } = await link.callUntilAnswered("listen", { after: this.#mail.newest, ...known });
      authority.mode = stricterMode(mode, this.#workersMode);
      if (isPaused !== known.isPaused) tree.updateAgent(input.agent, { isPaused });
      known = { isPaused, mode };
      this.#mail.add(mail);
    }
  }

  async #approve(asked: ApprovalRequest, signal: AbortSignal): Promise<ApprovalAnswer> {
    const { id, root, input, services, link } = this.task;
    const beyond = beyondApproval(asked, [root, physicalPath(worktreesOfTask(services.home, id), ".")]);
    const refusal = (why: string) =>
      new RefusalError(explain({ decision: "ask", reason: asked.reason }, `, and ${why}`));
    if (beyond) throw refusal(`on a worker no approval allows ${beyond}`);
    const request = { ...asked, agent: { ...asked.agent, id: input.agent }, sharedCwd: undefined };
    const answer = await link
      .call("approve", { key: link.newKey(), request }, signal)
      .catch((error) => (signal.aborted ? "deny" : Promise.reject(error)));
    if (answer === null) throw refusal("nobody is here to approve it");
    // Nothing is saved on the worker, so these last as long as the task.
    if (asked.host && (answer === "save" || answer === "session")) return "always";
    return answer === "save" ? "session" : (answer as ApprovalAnswer);
  }

  #onEvent(event: SessionEvent): void {
    const { input, updates } = this.task;
    if (event.type === "warning")
      updates.add({ kind: "event", event: { type: "notice", text: `On the worker: ${event.text}` } });
    if (event.type === "tool_result") this.#reportRefusals();
    if (!("agent" in event) || event.type === "session") return;
    const { agent, ...own } = event;
    // The address of a server on the worker leads nowhere on the user's machine.
    if (agent === input.agent && !("url" in own)) updates.add({ kind: "event", event: own });
  }

  #reportRefusals(): void {
    const { calls } = this.#parts.refusals;
    for (const { tool, reason } of calls.slice(this.#reportedRefusals))
      this.task.updates.add({ kind: "refused", tool, reason });
    this.#reportedRefusals = calls.length;
  }

  async #unmergedWork(): Promise<UnmergedWork[]> {
    const found: UnmergedWork[] = [];
    for (const { id, title } of this.task.services.store.worktrees.present()) {
      // A broken worktree must not cost the task its own work.
      const work = await this.#parts.workspace.currentWorkIn(id).catch(() => null);
      if (work) found.push({ title, base: work.base, tree: work.tree });
    }
    return found;
  }

  #ending(): Ending {
    const { store } = this.task.services;
    const agent = store.agents.get(this.task.input.agent);
    this.#reportRefusals();
    const outcome = agent.outcome ?? { state: "failed", answer: "", note: "It ended without an answer." };
    if (!isInterrupted(agent)) return { outcome, isSuspended: false };
    if (this.#isAllowanceSpent || agent.state === "paused") return { outcome, isSuspended: true };
    // The user cannot raise this limit, so there is nothing to wait for.
    const note = "The worker's own budget for a task is spent.";
    return { outcome: { ...outcome, state: "failed", note }, isSuspended: false };
  }
}
