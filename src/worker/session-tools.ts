import { waitAtMost } from "../base/async.ts";
import { checkLimit, LIMITS } from "../base/limits.ts";
import type { Caller } from "../contract/agents.ts";
import type { Extension } from "../contract/host.ts";
import { resultOfAsking, withOptions } from "../extensions/delegation/ask.ts";
import type { TurnInput } from "../remote/turn.ts";
import type { Tree } from "../tree/tree.ts";
import type { SessionLink } from "./session-link.ts";
import type { TaskMail } from "./task-mail.ts";

/** An answer comes through another call than the word that there is one. If it is later still, the agent gets it later. */
const ANSWER_WAIT_MS = 10_000;

function isBelow(caller: Caller, reference: string): boolean {
  try {
    return reference.trim().toLowerCase() !== "parent" && Boolean(caller.find(reference));
  } catch {
    return false;
  }
}

/** Sends the agent's questions and messages to its session, and lets the session's hooks judge every call. */
export const sessionTools =
  (input: TurnInput, link: SessionLink, started: () => { tree: Tree; mail: TaskMail }): Extension =>
  (host) => {
    host.wrapTool<{ question: string; options?: string[] }>("ask", async (asked, caller, next) => {
      if (caller.id !== input.agent) return next(asked);
      const { tree, mail } = started();
      const [question, before] = [withOptions(asked.question, asked.options), mail.newest];
      checkLimit(LIMITS.message, question);
      const asking = link.call("ask", { key: link.newKey(), question }, caller.signal).then(async (isAnswered) => {
        if (isAnswered) await waitAtMost(ANSWER_WAIT_MS, mail.untilMessageAfter(before));
        return isAnswered;
      });
      return resultOfAsking(await tree.whileWaiting(caller.id, asking));
    });

    host.wrapTool<{ to: string; text: string }>("send_message", async (message, caller, next) => {
      if (caller.id !== input.agent || isBelow(caller, message.to)) return next(message);
      checkLimit(LIMITS.message, message.text);
      const { text, isError } = await link.call("send", { key: link.newKey(), ...message }, caller.signal);
      if (isError) throw new Error(text);
      return text;
    });

    if (!input.asksBeforeCalls) return;
    host.at("toolCall", async ({ tool, input: given, signal }) => {
      const params = { key: link.newKey(), tool, input: given };
      const { refusal, reasonsToAsk } = await link.call("beforeCall", params, signal);
      return {
        ...(refusal && { block: refusal.replace(/^Refused: | Do not work around a refusal\.$/g, "") }),
        ...(reasonsToAsk?.length && { askUser: reasonsToAsk.join(", and ") }),
      };
    });
  };
