import { MAX_SENT_BACK } from "../base/limits.ts";
import { clipMiddle } from "../base/text.ts";
import type { AgentEvent } from "../contract/events.ts";
import type { Outcome } from "../store/agents.ts";
import type { Store } from "../store/store.ts";
import type { AgentHooks } from "./agent-hooks.ts";
import { textsOf } from "./moments.ts";

/**
 * Asks the extensions whether an agent's answer is acceptable. Counts their rejections across turns, until an answer is
 * accepted or a new prompt arrives.
 */
export class AnswerChecks {
  readonly #timesSentBack = new Map<string, number>();

  constructor(
    private readonly agent: string,
    private readonly services: { store: Store; emit(agent: string, event: AgentEvent): void },
  ) {}

  reset(): void {
    this.#timesSentBack.clear();
  }

  /** Returns the agent's final outcome, or `null` if the answer was rejected and the agent was mailed the reason. */
  async judge(outcome: Outcome, agentHooks: AgentHooks): Promise<Outcome | null> {
    const { store, emit } = this.services;
    const timesBy = (extension: string) => this.#timesSentBack.get(extension) ?? 0;
    const answers = await agentHooks.onAnswer(outcome.answer, timesBy);
    const [failures, objections] = [textsOf(answers, "fail"), textsOf(answers, "sendBack")];
    if (failures.length > 0) return { ...outcome, state: "failed", note: failures.join(" ") };
    const stops = textsOf(answers, "stop");
    if (stops.length > 0) return { ...outcome, note: stops.join(" ") || "An extension stopped it." };
    if (objections.length === 0) {
      this.reset();
      return outcome;
    }

    const objectors = new Set(
      answers.flatMap((answer) => (textsOf([answer], "sendBack").length > 0 ? answer.extension : [])),
    );
    const reason = objections.join("\n");
    if ([...objectors].some((extension) => timesBy(extension) >= MAX_SENT_BACK))
      return { ...outcome, note: `It was sent back ${MAX_SENT_BACK} times, and still: ${reason}` };
    for (const extension of objectors) this.#timesSentBack.set(extension, timesBy(extension) + 1);
    const text = `You are not done yet: ${reason}\nMend that, then give your whole answer again.`;
    store.inbox.post(this.agent, null, { kind: "rework", text });
    emit(this.agent, { type: "notice", text: `sent back: ${clipMiddle(reason, 300)}` });
    return null;
  }
}
