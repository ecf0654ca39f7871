import type { Clock } from "../../base/clock.ts";
import { messageOf } from "../../base/errors.ts";
import { refusalReason } from "../../base/refusal.ts";
import type { AgentEvent, SessionEvent } from "../../contract/events.ts";
import type { AgentEnvironment } from "../../environment/agent-environment.ts";
import type { ProgramSandbox } from "../../environment/agent-program.ts";
import { unmergedFilesOf } from "../../environment/changed-files.ts";
import { USER_SAYS } from "../../policy/policy.ts";
import type { Secrets } from "../../secrets/secrets.ts";
import type { Settings } from "../../settings/schema.ts";
import type { AcpSpec } from "../../store/agent-spec.ts";
import { isIsolated, type Outcome } from "../../store/agents.ts";
import type { Store } from "../../store/store.ts";
import type { LiveAgent } from "../../tree/lifecycle.ts";
import type { Driver, Turn } from "../driver.ts";
import { AgentSession, type EarlierSession, needsLogIn } from "./agent-session.ts";
import { EarlyEnd, Exchange, type ExchangeParts } from "./exchange.ts";
import { type ExternalAgent, findExternalAgent } from "./external-agents.ts";
import { TIME_LIMITS, type TimeLimits } from "./limits.ts";
import { composePrompt } from "./prompts.ts";
import type { ExternalSpending, TurnSpend } from "./spending.ts";
import { Transcript } from "./transcript.ts";

/** No extension can have this name. */
const RECORD_OWNER = "covey/acp";
/** The most prompts in one turn that only pass on refusals and what hooks have said. */
const MAX_FOLLOW_UPS = 3;

const NOTES = new Map<unknown, string | null>([
  ["end_turn", null],
  ["max_tokens", "The answer was cut off by the output limit."],
  ["max_turn_requests", "It reached its own limit of model calls."],
  ["cancelled", "It cancelled its turn."],
]);

export interface AcpDriverServices {
  store: Store;
  clock: Clock;
  settings: Settings;
  secrets: Secrets;
  spending: ExternalSpending;
  isProjectTrusted: boolean;
  limits?: Partial<TimeLimits>;
  emit(event: SessionEvent): void;
}

/** What a later process needs to go on with the agent. */
interface Saved {
  model: string;
  cwd: string;
  session: EarlierSession;
  /** The outcome of its last turn, if that ended well. */
  finished?: Outcome;
}

/** Runs another program's agent over the Agent Client Protocol. Its process lasts from one turn to the next. */
export class AcpDriver implements Driver {
  readonly #limits: TimeLimits;
  readonly #transcript: Transcript;
  #process: { session: AgentSession; hasCap: boolean } | undefined;
  /** That of the latest process, also once it has ended. */
  #sandbox: ProgramSandbox | undefined;

  constructor(
    private readonly agent: LiveAgent,
    private readonly services: AcpDriverServices,
  ) {
    this.#limits = { ...TIME_LIMITS, ...services.limits };
    this.#transcript = new Transcript({
      ...services,
      agent: agent.record.id,
      model: this.#spec.model,
      emit: this.#emit,
    });
  }

  /** A process belongs to the directory in which it was started. */
  open(): Promise<void> {
    return this.close();
  }

  async close(): Promise<void> {
    const process = this.#process;
    this.#process = undefined;
    await process?.session.close();
  }

  async turn(turn: Turn): Promise<Outcome> {
    const finished = turn.isRecovering && this.#saved?.finished;
    // Covey was interrupted only after the answer, as during the merge.
    if (finished && !this.services.store.inbox.hasPending(this.agent.record.id)) return finished;
    const end = await this.#work(turn).then(
      (note) => ({ state: "done" as const, note }),
      (error) => this.#endOf(error, turn.signal),
    );
    const outcome = this.services.secrets.redactValue({ ...end, answer: this.#transcript.answer });
    if (end.note !== null) await this.close();
    await this.#recordUntold(turn.environment);
    if (end.note === null) this.#save({ finished: outcome });
    return outcome;
  }

  #endOf(error: unknown, signal: AbortSignal): Omit<Outcome, "answer"> {
    if (signal.aborted) return { state: "stopped", note: messageOf(signal.reason) };
    if (error instanceof EarlyEnd) return { state: "done", note: error.message };
    return { state: "failed", note: `${this.#spec.model}: ${messageOf(error)}` };
  }

  /** Resolves with why the turn ended early, if it did. */
  async #work(turn: Turn): Promise<string | null> {
    const external = findExternalAgent(this.#spec.model, this.services.settings);
    const told = new Set<string>();
    let feedback: string[] = [];
    for (let followUps = 0; ; followUps++) {
      const { stopReason, exchange } = await this.#prompt(external, turn, feedback);
      const { refusals, hookTexts, endsOnRefusal } = exchange;
      const note = NOTES.get(stopReason);
      if (stopReason === "refusal") throw new Error("The model declined to answer.");
      if (note === undefined)
        throw new Error(`It ended its turn for an unknown reason: ${JSON.stringify(stopReason)}.`);
      // Some agents give up their whole turn when one call is rejected.
      const hasGivenUp = stopReason === "cancelled" ? refusals.length > 0 : note === null && endsOnRefusal;
      const news = [...refusals.filter((text) => hasGivenUp || text.includes(USER_SAYS)), ...hookTexts];
      feedback = [...new Set(news)].filter((text) => !told.has(text));
      for (const text of feedback) told.add(text);
      if (feedback.length > 0 && followUps < MAX_FOLLOW_UPS && (note === null || hasGivenUp)) continue;
      return hasGivenUp ? `It ended its turn when a call was refused: ${refusalReason(refusals.at(-1) ?? "")}` : note;
    }
  }

  /** Sends `feedback` if there is any, and else the mail. */
  async #prompt(external: ExternalAgent, turn: Turn, feedback: readonly string[]) {
    const { environment, signal } = turn;
    await this.agent.untilResumed();
    environment.worktree?.throwIfDeleted();
    const spend = await this.services.spending.begin(this.agent.record, external, signal);
    let exchange: Exchange | undefined;
    try {
      const { session, isNew } = await this.#connect(external, turn, spend.maxCostUsd);
      await session.enterAskingMode(signal);
      const files = isNew && this.#saved ? await this.#changedFiles(environment) : null;
      signal.throwIfAborted();
      const texts = this.#deliver(turn, session, feedback, isNew ? { files } : undefined);
      const current = new Exchange(this.#exchangeParts(turn, session, spend));
      exchange = current;
      spend.start();
      const run = () => current.run(session, texts);
      // This finds the changes that it makes without asking. In a worktree of its own, the merge is the checkpoint.
      const { recordTool } = environment.toolContext(signal);
      const stopReason = await (environment.actor.readOnly ? run() : recordTool(this.#spec.model, run));
      return { stopReason, exchange };
    } catch (error) {
      if (needsLogIn(error)) throw new Error(`It needs a log-in. ${external.logInAdvice} ${messageOf(error)}`);
      throw spend.note ? new Error(spend.note) : error;
    } finally {
      spend.end(exchange?.isAnswered ?? false);
    }
  }

  /** `isNew`: the session knows nothing of the agent's earlier work. */
  async #connect(external: ExternalAgent, { environment, signal, isRecovering }: Turn, maxCostUsd: number | null) {
    const { store, secrets, isProjectTrusted } = this.services;
    const running = this.#process;
    // A cap is given when a session is opened, and counts from then.
    if (running?.session.isOpen && !running.hasCap && maxCostUsd === null)
      return { session: running.session, isNew: false };
    await this.close();
    const { cwd } = environment;
    const saved = this.#saved;
    // In another directory, some agents would go on working in the old one.
    const isUsable = saved?.cwd === cwd && saved.model === this.#spec.model;
    // A resumed agent is recovering too, but it had ended, and has a new task.
    const mayHaveBeenKilled = isRecovering && !store.inbox.hasPending(this.agent.record.id, "prompt");
    const earlier = isUsable ? { ...saved.session, mayHaveBeenKilled } : undefined;
    const server = await environment.startProgram(external.program, signal);
    this.#sandbox = server.sandbox;
    const session = new AgentSession(server, external, this.#limits, (text) => secrets.redact(text));
    this.#process = { session, hasCap: maxCostUsd !== null };
    const _meta = external.sessionMeta?.({ isProjectTrusted, maxCostUsd });
    return { session, isNew: !(await session.open({ cwd, _meta }, earlier, signal)) };
  }

  /** Stores the next prompt, with its mail marked as delivered, and returns its blocks. */
  #deliver(turn: Turn, session: AgentSession, feedback: readonly string[], fresh?: { files: string[] | null }) {
    const { store, secrets } = this.services;
    const { environment } = turn;
    const { id } = this.agent.record;
    environment.mergeNotices.post();
    const { texts, stored, taken } = composePrompt({
      ...{ environment, feedback, fresh },
      pending: store.inbox.pending(id),
      dialogue: this.#transcript.dialogue,
      roleInstructions: this.#spec.roleInstructions,
      interruptedTask: turn.isRecovering && !this.#saved?.finished ? store.inbox.lastPrompt(id) : "",
    });
    const saved = {
      model: this.#spec.model,
      cwd: environment.cwd,
      session: { id: session.id, costUsd: session.costUsd },
    };
    this.#transcript.addPrompt(stored, taken, () => this.#save({ ...saved, finished: undefined }));
    return texts.map((block) => secrets.redact(block));
  }

  #exchangeParts(turn: Turn, session: AgentSession, spend: TurnSpend): ExchangeParts {
    const { store, clock, settings } = this.services;
    return {
      ...{ ...turn, store, clock },
      agent: this.agent,
      transcript: this.#transcript,
      sandbox: this.#sandbox,
      limits: this.#limits,
      maxTurns: this.#spec.maxTurns ?? settings.subagents.maxTurns,
      disabledTools: settings.tools.disabled,
      onUsage: (used) => {
        spend.report(used);
        this.#save({ session: { id: session.id, costUsd: session.costUsd } });
        this.#emit({ type: "usage", usage: store.ledger.usageOfAgent(this.agent.record.id) });
      },
    };
  }

  /** `null` unless the agent has a worktree of its own. */
  async #changedFiles(environment: AgentEnvironment): Promise<string[] | null> {
    return isIsolated(this.agent.record) ? unmergedFilesOf(environment) : null;
  }

  /** The agent need not have told of its changes, or of what the sandbox blocked. */
  async #recordUntold(environment: AgentEnvironment): Promise<void> {
    const { store, clock, secrets } = this.services;
    const filesChanged = (await this.#changedFiles(environment)) ?? [];
    const blocked = secrets.redactValue(this.#sandbox?.takeBlocks() ?? []);
    if (filesChanged.length + blocked.length === 0) return;
    const facts = { tool: null, filesChanged, blocked, worktree: environment.worktree?.id };
    store.ledger.addToolCall(this.agent.record.id, facts, { startedAt: clock.now(), endedAt: clock.now() });
  }

  get #spec(): AcpSpec {
    return this.agent.record.spec.driver as AcpSpec;
  }

  get #saved(): Saved | undefined {
    return this.services.store.recordsOf(RECORD_OWNER).get(this.agent.record.id);
  }

  #save(change: Partial<Saved>): void {
    this.services.store.recordsOf(RECORD_OWNER).set(this.agent.record.id, { ...this.#saved, ...change });
  }

  readonly #emit = (event: AgentEvent): void => this.services.emit({ ...event, agent: this.agent.record.id });
}
