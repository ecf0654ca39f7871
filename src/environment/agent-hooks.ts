import { Mutex } from "../base/async.ts";
import { clipMiddle } from "../base/text.ts";
import { formatArguments } from "../base/tool-call.ts";
import type { Moments, Subject } from "../contract/moments.ts";
import type { Call, Decision } from "../policy/policy.ts";
import { hasAttempts, isGroup, isOfOutsideParent } from "../store/agent-spec.ts";
import type { AgentRecord, Outcome } from "../store/agents.ts";
import type { Mail } from "../store/inbox.ts";
import type { Store } from "../store/store.ts";
import { subjectOf } from "../tree/agent-info.ts";
import type { AgentEnvironment } from "./agent-environment.ts";
import type { WatchChanges } from "./exec.ts";
import { type MomentDetails, type MomentHandlers, textsOf, throwIfBlocked } from "./moments.ts";
import type { Refusals } from "./refusals.ts";

const MAX_CALL_LENGTH = 4000;

export const isApproval = (mail: Mail): boolean => mail.kind === "message" && /^\W*approved?\W*$/i.test(mail.text);

export interface AgentHookServices {
  store: Store;
  moments: MomentHandlers;
  refusals: Refusals;
  /** Resolves with whether the parent answered. Asking again under the same `key` posts no second question. */
  askParent(agent: string, question: string, key: string): Promise<boolean>;
}

/** Runs the extensions' handlers, and so the user's hooks, at each point of one agent's turn. */
export class AgentHooks {
  readonly #subject: Subject;
  /** Ensures that the agent has only one open question to its parent at a time. */
  readonly #questions = new Mutex();

  constructor(
    private readonly agent: AgentRecord,
    private readonly environment: AgentEnvironment,
    private readonly signal: AbortSignal,
    private readonly services: AgentHookServices,
  ) {
    this.#subject = subjectOf(services.store, agent);
    services.moments.stopRequests.delete(agent.id);
  }

  /** Why an extension wants this turn to end, if one does. */
  get stopReason(): string | undefined {
    return this.services.moments.stopRequests.get(this.agent.id);
  }

  /** Throws if an extension does not let the agent start. */
  async onStart(): Promise<void> {
    const answers = await this.#runHandlers("agentStart", { agent: this.#subject });
    const blocks = textsOf(answers, "block");
    if (blocks.length > 0) await this.onFailure({ answer: "", note: blocks.join("\n") });
    throwIfBlocked(answers, "Its start");
    for (const context of textsOf(answers, "context").filter(Boolean))
      this.services.store.inbox.post(this.agent.id, null, { kind: "notice", text: `[${context}]` });
  }

  /**
   * Decides whether a tool call may run. The extensions come first and the policy last, so no extension can lift a rule.
   * `rewrite` gives the call another input, with which it is then judged and run. `signal` withdraws a question to the user.
   */
  async authorize(
    original: Call,
    rewrite: (input: object) => Call,
    reasonsToAsk: readonly string[] = [],
    signal = this.signal,
  ): Promise<Decision> {
    const judged = await this.judgeByExtensions(original, rewrite);
    if ("refusal" in judged) return judged;
    return this.environment.authorize(judged.call, signal, [...reasonsToAsk, ...judged.reasonsToAsk]);
  }

  get judgesCalls(): boolean {
    return this.services.moments.has("toolCall");
  }

  get hearsResults(): boolean {
    return this.services.moments.has("toolResult");
  }

  /** The first half of `authorize`, for a call whose policy is on another machine. */
  async judgeByExtensions(
    original: Call,
    rewrite: (input: object) => Call,
  ): Promise<{ refusal: string } | { call: Call; reasonsToAsk: string[] }> {
    const { call, answers } = await this.#askExtensions(original, rewrite);
    if (this.stopReason) return { refusal: `Refused: ${this.stopReason}` };
    const [blocks, asks] = [textsOf(answers, "block"), textsOf(answers, "ask")];
    if (blocks.length > 0) return { refusal: `Refused: ${blocks.join("\n")} Do not work around a refusal.` };

    const { parent } = this.agent;
    const asksParent = asks.length > 0 && parent !== null && this.#mayApprove(parent);
    if (asksParent && this.environment.judge.call(call.tool, call.access)?.decision !== "deny") {
      const isApproved = await this.#questions.run(this.signal, () => this.#parentApproves(parent, call, asks));
      if (!isApproved)
        return {
          refusal: `Refused: your parent did not approve this call (${asks.join("; ")}). Do not try it another way.`,
        };
    }
    return { call, reasonsToAsk: [...(asksParent ? [] : asks), ...textsOf(answers, "askUser")] };
  }

  /** Adds the call to the refused calls in the run's result. */
  onRefused(tool: string, reason: string): void {
    this.services.refusals.add({ agent: this.agent.id, tool, reason });
  }

  /**
   * Returns the text that extensions append to a call's result. Does not reject if the agent is stopped, because the
   * result must still be stored. `written` lists the files that the call changed, and is unset for a read-only call.
   */
  async onToolResult(result: Omit<Moments["toolResult"]["told"], "agent">, written?: string[]): Promise<string> {
    // A hook that formats what the agent wrote must be undone with it, or its edit would seem the user's and collide.
    const watchChanges = written && ((command: string) => this.environment.watchCommand(command, written));
    const told = { ...result, agent: this.#subject };
    const answers = await this.#emptyIfStopped(this.#runHandlers("toolResult", told, { watchChanges }));
    this.services.moments.recordStopRequest(this.agent.id, answers);
    return textsOf(answers, "context").join("\n");
  }

  /** Tells the extensions that a child's turn has failed or ended early. */
  async onFailure({ answer, note }: Pick<Outcome, "answer" | "note">): Promise<void> {
    if (this.signal.aborted) return;
    await this.#emptyIfStopped(
      this.#runHandlers("agentFail", { agent: this.#subject, text: answer, note: note ?? "" }),
    );
  }

  onAnswer(text: string, timesSentBackBy: (extension: string) => number) {
    const told = (extension: string) => ({ agent: this.#subject, text, timesSentBack: timesSentBackBy(extension) });
    return this.#runHandlers("answer", told, { watchChanges: (command) => this.environment.watchCommand(command) });
  }

  /** Runs the `toolCall` handlers. Returns their answers and the call, which they may rewrite at most once. */
  async #askExtensions(original: Call, rewrite: (input: object) => Call) {
    const ask = async ({ id, tool, input }: Call, except?: string) => {
      if (this.stopReason) return [];
      const answers = await this.#runHandlers("toolCall", { agent: this.#subject, id, tool, input }, { except });
      this.services.moments.recordStopRequest(this.agent.id, answers);
      return answers;
    };
    const answers = await ask(original);
    const rewriter = answers.findLast(({ input }) => input);
    if (!rewriter?.input || this.stopReason || textsOf(answers, "block").length > 0) return { call: original, answers };
    const call = rewrite(rewriter.input);
    // The other extensions have seen only the old input, so they are asked again.
    const again = await ask(call, rewriter.extension);
    return { call, answers: [...answers.filter(({ extension }) => extension === rewriter.extension), ...again] };
  }

  #emptyIfStopped<Answer>(answers: Promise<Answer[]>): Promise<Answer[]> {
    return answers.catch((error) => (this.signal.aborted ? [] : Promise.reject(error)));
  }

  /** An outside parent approves nothing, also for the attempts of its task. */
  #mayApprove(parentId: string): boolean {
    const parent = this.services.store.agents.get(parentId);
    return !isGroup(parent.spec) && !isOfOutsideParent(hasAttempts(parent.spec) ? parent : this.agent);
  }

  async #parentApproves(parent: string, { id, tool, input }: Call, reasons: string[]): Promise<boolean> {
    const { store, askParent } = this.services;
    const call = clipMiddle(formatArguments(input), MAX_CALL_LENGTH);
    const question = `Covey holds this agent's call of ${tool} for your approval: ${reasons.join("; ")}\n${call}\n
Answer with exactly "approve" to let it run. Any other answer refuses it.`;
    if (!(await askParent(this.agent.id, question, `${this.agent.id}:${id}:approval`))) return false;
    const answer = store.inbox.pending(this.agent.id).findLast(({ sender }) => sender === parent);
    return answer !== undefined && isApproval(answer);
  }

  async #runHandlers<Name extends keyof Moments>(
    moment: Name,
    told: MomentDetails<Name>,
    { except, watchChanges }: { except?: string; watchChanges?: WatchChanges } = {},
  ) {
    const { cwd, place } = this.environment;
    if (this.services.moments.has(moment)) await place?.ready;
    return this.services.moments.dispatch(
      moment,
      told,
      { cwd, env: place?.folder.env, signal: this.signal, watchChanges },
      except,
    );
  }
}
