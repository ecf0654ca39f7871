import { text as readText } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { anthropic } from "../test/support/dialects/anthropic.js";
import { chat } from "../test/support/dialects/chat.js";
import { gemini } from "../test/support/dialects/gemini.js";
import { responses } from "../test/support/dialects/responses.js";
import { serve } from "../test/support/http.js";

const DIALECTS = [anthropic, responses, chat, gemini];
const TOOL_RESULT = /"type":"(?:tool_result|function_call_output)"|"role":"tool"|"functionResponse":/g;
const USAGE = { input: 1000, output: 20, cacheRead: 0, cacheWrite: 0 };

export const PROMPT = "Do the job.";
export const briefOf = (child) => `You are child-${child}. Do your part.`;

/**
 * A model for any agent. Unlike that of the tests it checks and keeps nothing, so it takes little of the machine.
 * The main agent first makes the calls of `opening`, and then only answers. Each child makes `steps`, and then answers.
 * A step may be a function of the child's number.
 */
export async function startModel({ opening = [], steps = [], childDelayMs = 0 } = {}) {
  const model = { first: null, firstOfChild: null, answered: new Set(), heard: new Set(), mainHistory: "" };
  let number = 0;

  async function replyTo(request, body) {
    const history = JSON.stringify(body.messages ?? body.input ?? body.contents);
    const step = history.match(TOOL_RESULT)?.length ?? 0;
    if (history.includes(PROMPT) && !/You are child-/.test(JSON.stringify(body.messages?.[0] ?? ""))) {
      model.first ??= request;
      model.mainHistory = history;
      for (const [, child] of history.matchAll(/Report of child-(\d+)\./g)) model.heard.add(child);
      // After a compaction the history has no tool result either.
      return step === 0 && opening.length > 0 && model.answered.size === 0 ? { calls: opening } : { text: "Done." };
    }
    const [, child] = /You are child-(\d+)/.exec(history) ?? [];
    if (!child || history.includes("Write the notes now.")) return { text: "Done." };
    model.firstOfChild ??= request;
    await sleep(childDelayMs);
    if (steps[step]) return { calls: [typeof steps[step] === "function" ? steps[step](child) : steps[step]] };
    model.answered.add(child);
    return { text: `Report of child-${child}.` };
  }

  const { url } = await serve(async (incoming, response) => {
    const dialect = DIALECTS.find(({ matches }) => matches(incoming.url.split("?")[0]));
    const json = await readText(incoming);
    if (!dialect || !json) return response.writeHead(404).end();
    const request = { at: performance.now(), bytes: Buffer.byteLength(json) };
    const body = JSON.parse(json);
    const { text, calls = [] } = await replyTo(request, body);
    const asSent = calls.map(([name, input]) => ({ id: `toolu_${++number}`, name, json: JSON.stringify(input) }));
    const events = [...dialect.stream({ text, calls: asSent, number: ++number, usage: USAGE }, body)];
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(events.join("").replace('"msg_1"', `"msg_${number}"`));
  });
  return Object.assign(model, { url });
}
