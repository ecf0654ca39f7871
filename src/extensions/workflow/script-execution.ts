import { EventEmitter, once } from "node:events";
import type { Group, Host } from "../../api/index.ts";
import { messageOf } from "../../base/errors.ts";
import type { Journal } from "./journal.ts";
import type { CallResult, Effect, ScriptEnd } from "./sandbox/protocol.ts";
import { ScriptSandbox } from "./sandbox/sandbox.ts";
import { savedScript } from "./scripts.ts";
import { type EndedStep, Steps } from "./steps.ts";

/** Ends a script that retries a refused call forever. Such a loop starts no agent, so no other limit would end it. */
const MAX_CALLS_WITHOUT_AGENT = 1000;
const LOG_LINES_KEPT = 20;
const [ORDER_FIRST, ORDER_LAST] = [-1, Number.MAX_SAFE_INTEGER];

/** The result of a call, waiting to be passed to the script. The lowest `order` goes first. */
type PendingResult = { call: number; order: number } & (EndedStep | { outcome: CallResult });

/**
 * One execution of a script, from its first line. The script gets one result at a time. Results from the journal are
 * replayed in their original order, so that a resumed script makes the same calls as before.
 */
export class ScriptExecution {
  readonly steps: Steps;
  readonly #pendingResults: PendingResult[] = [];
  readonly #events = new EventEmitter();
  #running = 0;
  #callsWithoutAgent = 0;

  constructor(
    private readonly host: Host,
    private readonly group: Group,
    private readonly journal: Journal,
  ) {
    this.steps = new Steps(host, group, journal);
  }

  /** Runs the script to its end. Rejects if the workflow run's group node is stopped. */
  async execute(): Promise<ScriptEnd> {
    const { steps } = this;
    const { signal } = this.group;
    const { source, args } = this.journal.input;
    const sandbox = new ScriptSandbox();
    try {
      let reply = await sandbox.send(
        { type: "start", script: source, args, budgetFigures: steps.budgetFigures },
        signal,
      );
      for (;;) {
        for (const effect of reply.effects) if (!reply.end || "text" in effect) this.#applyEffect(effect);
        if (reply.end) return reply.end;
        if (this.#pendingResults.length + this.#running === 0)
          return { error: "The script waits for a promise that nothing will settle." };
        while (this.#pendingResults.length === 0) await once(this.#events, "result", { signal });
        signal.throwIfAborted();

        const pending = this.#pendingResults.shift() as PendingResult;
        if ("step" in pending) steps.recordResult(pending);
        const callResult =
          "step" in pending && "error" in pending.outcome
            ? { error: `The step "${pending.step.label}" failed. ${pending.outcome.error}` }
            : pending.outcome;
        reply = await sandbox.send(
          { type: "settle", call: pending.call, callResult, budgetFigures: steps.budgetFigures },
          signal,
        );
      }
    } finally {
      await sandbox.close();
    }
  }

  #applyEffect(effect: Effect): void {
    const { group, journal } = this;
    if (effect.kind === "agent") this.#beginStep(effect);
    else if (effect.kind === "workflow")
      this.#settleAtOnce({ call: effect.call, order: ORDER_FIRST, outcome: this.#load(effect.name) });
    else {
      const { kind, text } = effect;
      journal.update(kind === "phase" ? { phase: text } : { log: [...journal.run.log, text].slice(-LOG_LINES_KEPT) });
      group.tell(kind === "phase" ? `Phase: ${text}` : text);
    }
  }

  #beginStep(effect: Effect & { kind: "agent" }): void {
    const { call } = effect;
    const begun = this.steps.begin(effect);
    if ("replay" in begun) this.#enqueue({ call, ...begun.replay });
    else if ("refused" in begun) this.#settleAtOnce({ call, order: ORDER_FIRST, ...begun.refused });
    else {
      this.#running++;
      void begun.ended.then((ended) => {
        this.#running--;
        this.#enqueue({ call, order: ORDER_LAST, ...ended });
        this.#events.emit("result");
      });
    }
  }

  #settleAtOnce(pending: PendingResult): void {
    if (++this.#callsWithoutAgent > MAX_CALLS_WITHOUT_AGENT) {
      const last = "error" in pending.outcome ? ` The last: ${pending.outcome.error}` : "";
      throw new Error(`The script made over ${MAX_CALLS_WITHOUT_AGENT} calls that started no agent.${last}`);
    }
    this.#enqueue(pending);
  }

  #enqueue(pending: PendingResult): void {
    const at = this.#pendingResults.findLastIndex(({ order }) => order <= pending.order) + 1;
    this.#pendingResults.splice(at, 0, pending);
  }

  #load(name: string): CallResult {
    try {
      return { script: savedScript(this.host, name) };
    } catch (error) {
      return { error: messageOf(error) };
    }
  }
}
