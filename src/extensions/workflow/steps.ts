import { hash } from "node:crypto";
import * as z from "zod";
import type { Group, Host } from "../../api/index.ts";
import { messageOf } from "../../base/errors.ts";
import { lazySchema, type Parsed } from "../../base/lazy-schema.ts";
import { oneLine } from "../../base/text.ts";
import { knownCost, totalTokens } from "../../base/usage.ts";
import { describeIssues } from "../../base/zod-issues.ts";
import { ISOLATIONS } from "../../contract/enums.ts";
import { checkAnswer, withSchema } from "./answers.ts";
import type { Journal, Step, StepResult } from "./journal.ts";
import type { BudgetFigures, Effect } from "./sandbox/protocol.ts";

// A step's key is a hash of its options in this order, so reordering them would stop stored runs from being replayed.
const stepRequest = lazySchema(() =>
  z.object({
    prompt: z.string().trim().min(1),
    options: z
      .strictObject({
        label: z.string(),
        role: z.string(),
        model: z.string(),
        isolation: z.enum(ISOLATIONS),
        schema: z.record(z.string(), z.unknown()),
        merge: z.boolean(),
        files: z.array(z.string()),
        attempts: z.int().min(2).max(8),
        verify: z.boolean(),
      })
      .partial(),
  }),
);

type StepRequest = Parsed<typeof stepRequest>;

/** A step that has ended, but whose result the script has not received yet. */
export interface EndedStep {
  step: Step;
  outcome: { value: unknown } | { error: string };
}

/** Starts or replays the steps (the `agent()` calls) of one execution of a script. */
export class Steps {
  readonly #occurrences = new Map<string, number>();
  readonly #schemas = new Map<string, object>();
  /**
   * Counts only the steps whose results the script has received, so that a replay shows the script the same figures.
   */
  readonly #spent = { tokens: 0, usd: 0 };
  readonly #run;
  #nextOrder: number;
  #agents = 0;

  constructor(
    private readonly host: Host,
    private readonly group: Group,
    private readonly journal: Journal,
  ) {
    this.#run = journal.run;
    this.#nextOrder = 1 + journal.all<StepResult>("result").reduce((last, { order }) => Math.max(last, order), -1);
  }

  get budgetFigures(): BudgetFigures {
    const left = this.group.remaining();
    // The run's cost is needed only under a budget.
    const total = this.#costOf(Object.values(left).some(Number.isFinite) ? this.group.id : null);
    const remaining = (rest: number, unit: "tokens" | "usd") =>
      Number.isFinite(rest) ? Math.max(0, rest + total[unit] - this.#spent[unit]) : null;
    return {
      spent: this.#spent,
      remaining: { tokens: remaining(left.tokens, "tokens"), usd: remaining(left.costUsd, "usd") },
    };
  }

  /**
   * Returns `replay` if the journal has the step's result, and `refused` if the step cannot start. Otherwise starts the
   * step, and `ended` resolves when it ends. `ended` never rejects.
   */
  begin(
    effect: Effect & { kind: "agent" },
  ): { replay: EndedStep & { order: number } } | { ended: Promise<EndedStep> } | { refused: EndedStep } {
    const { data, error } = stepRequest.safeParse(effect);
    const key = this.#keyOf(data ?? [effect.prompt, effect.options]);
    const label = oneLine(data?.options.label || String(effect.prompt), 60);
    const agent = this.journal.get(`step/${key}`)?.agent ?? null;
    const step: Step = { key, sitting: this.#run.sitting, label, phase: effect.phase, agent, error: null };
    this.journal.set(`step/${key}`, step);
    const refuse = (why: string) => ({ refused: { step, outcome: { error: why } } });
    if (!data) return refuse(`agent() was called wrongly. ${oneLine(describeIssues(error), 300)}`);

    const result = this.journal.get(`result/${key}`);
    const { maxAgents } = this.#run.limits;
    if (!result && this.#agents >= maxAgents)
      return refuse(`A run may have at most ${maxAgents} agents (extensions.workflow.maxAgents).`);
    this.#agents++;
    if (result) return { replay: { step, outcome: result.outcome, order: result.order } };
    const outcome = this.#perform(step, data).then(
      (value) => ({ value }),
      (failure) => ({ error: messageOf(failure) }),
    );
    return { ended: outcome.then((result) => ({ step, outcome: result })) };
  }

  /** Saves a step's result in the journal. Called just before the script receives the result. */
  recordResult({ step, outcome }: EndedStep): void {
    const { journal } = this;
    const earlier = journal.get(`result/${step.key}`);
    const { tokens, usd } = earlier ?? this.#costOf(step.agent);
    this.#spent.tokens += tokens;
    this.#spent.usd += usd;
    if ("error" in outcome) journal.set(`step/${step.key}`, { ...step, error: outcome.error });
    if (earlier || step.agent === null) return;
    const { key } = step;
    const [digest = ""] = key.split("-");
    journal.set(`result/${key}`, { key, outcome, order: this.#nextOrder++, tokens, usd, retry: this.#nextKey(digest) });
  }

  /** Validates a step's answer against its schema, before the step's work is merged and its agent ends. */
  async check(key: string, answer: string, corrections: number): Promise<{ sendBack?: string; fail?: string }> {
    const schema = this.#schemas.get(key);
    if (!schema) return {};
    const verdict = await checkAnswer(answer, schema, corrections);
    if (!("value" in verdict)) return verdict;
    this.journal.set(`checked/${key}`, verdict);
    return {};
  }

  async #perform(step: Step, { prompt, options }: StepRequest): Promise<unknown> {
    const { group, journal } = this;
    const { schema, label: _, ...taskOptions } = options;
    if (schema) this.#schemas.set(step.key, schema);
    const task = { ...taskOptions, title: step.label, prompt: schema ? withSchema(prompt, schema) : prompt };
    step.agent = (await group.spawn(step.key, task)).id;
    journal.set(`step/${step.key}`, step);

    const { agent, answer, unmerged } = await group.untilEnded(step.agent);
    if (agent.state !== "done") throw new Error(agent.note || `It ${agent.state}.`);
    // Every attempt's answer was checked, and the journal has the last, which need not be the chosen attempt's.
    if (schema && options.attempts) await this.check(step.key, answer, 0);
    const value = schema ? journal.get(`checked/${step.key}`)?.value : answer;
    if (options.merge === false) return { answer: value, patch: unmerged?.patch ?? null };
    // Unmerged work fails the step. Otherwise later steps would build on changes that are not there.
    if (unmerged || agent.worktree?.outcome === "discarded")
      throw new Error(`Its work was not merged. ${unmerged?.reason ?? "It was discarded."}`);
    return value;
  }

  #keyOf(call: unknown): string {
    const digest = hash("sha256", JSON.stringify(call)).slice(0, 24);
    const key = this.#nextKey(digest);
    this.#occurrences.set(digest, (this.#occurrences.get(digest) ?? 0) + 1);
    return key;
  }

  #nextKey(digest: string): string {
    return `${digest}-${this.#occurrences.get(digest) ?? 0}`;
  }

  #costOf(agent: string | null) {
    const total = this.host.inspect(agent ?? "")?.total;
    return { tokens: total ? totalTokens(total) : 0, usd: total ? knownCost(total) : 0 };
  }
}
