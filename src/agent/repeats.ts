import { createHash } from "node:crypto";
import { isObject, parseJson } from "../base/json.ts";
import { oneLine } from "../base/text.ts";
import type { ToolCall } from "../model/messages.ts";

/** In model calls. An agent that goes round three failing calls is ended at its sixteenth. */
const [WARN_AT, END_AT] = [3, 6];

export interface FinishedCall {
  call: ToolCall;
  isReadOnly: boolean;
  isError: boolean;
  text: string;
}

/** Notices an agent that makes the same failing call again and again, with nothing changed in between. */
export class RepeatedFailures {
  readonly #failures = new Map<string, number>();
  /** The calls that may have changed something. The same one again is no progress. */
  readonly #changes = new Set<string>();

  /** For when the agent has news, after which the same call may work. */
  reset(): void {
    this.#failures.clear();
  }

  /** Takes the calls of one reply. Returns a warning for the model if one is due, and throws if it must end. */
  note(finished: readonly FinishedCall[]): string | undefined {
    const failed = new Map<string, FinishedCall>();
    for (const one of finished) {
      const key = keyOf(one.call);
      if (one.isError) failed.set(key, one);
      else if (one.isReadOnly || this.#changes.has(key)) this.#failures.delete(key);
      else {
        this.#changes.add(key);
        this.reset();
      }
    }
    let warning: string | undefined;
    for (const [key, { call, text }] of failed) {
      const times = (this.#failures.get(key) ?? 0) + 1;
      this.#failures.set(key, times);
      const shown = `${call.name} ${oneLine(call.input, 200)}`;
      if (times >= END_AT)
        throw new Error(
          `The agent was ended, as it repeated one failing call ${times} times: ${shown}. The error: ${oneLine(text, 300)}`,
        );
      if (times >= WARN_AT)
        warning = `[You have repeated a failing call ${times} times: ${shown}. Read its error and do something else, or say what blocks you. If it fails ${END_AT} times you will be stopped.]`;
    }
    return warning;
  }
}

/** The order of the parameters and the spacing make no other call. */
function keyOf({ name, input }: ToolCall): string {
  const parsed = parseJson(input);
  const sorted = isObject(parsed) ? Object.entries(parsed).sort(([a], [b]) => (a < b ? -1 : 1)) : input;
  return createHash("sha1")
    .update(JSON.stringify([name, sorted]))
    .digest("base64");
}
