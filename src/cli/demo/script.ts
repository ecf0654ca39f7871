// The model's scripted replies, which are the only simulated part of the demo.
import type { ReplyPart } from "../../model/messages.ts";
import type { Model } from "../../model/model.ts";
import { testOf } from "./project.ts";

export const CHECK = "node --test";
export const PROMPT = "Add discounts and a CSV export, and rename format to formatMoney. One coder for each.";
export const RENAME = "Rename format";

type Call = [tool: string, input: object];
/**
 * `waitsForRename` delays the reply until the renaming coder has ended, so that the CSV export always merges second.
 */
export type Step = { calls: Call[] } | { answer: string; waitsForRename?: true };

const calls = (...all: Call[]): Step => ({ calls: all });
const read = (path: string): Call => ["read", { path }];
const write = (path: string, content: string): Call => ["write", { path, content }];
const replace = (path: string, old_string: string, new_string: string): Call => [
  "edit",
  { path, old_string, new_string, replace_all: true },
];
const runTests = calls(["bash", { command: CHECK }]);

const CSV = `import { format } from "./money.js";

export const toCsv = (items) => items.map((item) => item.name + "," + format(item.cents)).join("\\n");
`;

const CODERS: { title: string; prompt: string; steps: Step[] }[] = [
  {
    title: "Add discounts",
    prompt: "Let total() in cart.js take a discount in percent, and test it.",
    steps: [
      calls(read("cart.js")),
      calls(
        replace("cart.js", "function total(items)", "function total(items, percentOff = 0)"),
        replace("cart.js", "item.cents, 0);", "item.cents, 0) * (1 - percentOff / 100);"),
        write("discount.test.js", testOf("total", "cart.js", "total(items, 25)", "750")),
      ),
      runTests,
      { answer: "total() now takes a discount." },
    ],
  },
  {
    title: RENAME,
    prompt: "Rename format in money.js to formatMoney, with all its uses.",
    steps: [
      calls(["grep", { pattern: "format" }], read("money.js"), read("cart.js")),
      calls(replace("money.js", "format", "formatMoney"), replace("cart.js", "format", "formatMoney")),
      runTests,
      { answer: "Renamed it in both files." },
    ],
  },
  {
    title: "Export CSV",
    prompt: "Add toCsv(items) in csv.js, with prices as on the receipt, and test it.",
    steps: [
      calls(read("money.js")),
      calls(
        write("csv.js", CSV),
        write("csv.test.js", testOf("toCsv", "csv.js", "toCsv(items)", '"Tea,$4.00\\nCake,$6.00"')),
      ),
      runTests,
      { answer: "Added toCsv().", waitsForRename: true },
      calls(read("money.js"), read("csv.js")),
      calls(replace("csv.js", "format", "formatMoney")),
      runTests,
      { answer: "Added toCsv(), which now uses the new name formatMoney." },
    ],
  },
];

export type Isolation = "worktree" | "remote";
export type Pause = (waitsForRename: boolean, signal: AbortSignal) => Promise<void>;

function mainSteps(isolation: Isolation): Step[] {
  const tasks = CODERS.map(({ title, prompt }) => ({ title, prompt, role: "coder", isolation }));
  return [calls(["agent", { tasks }]), { answer: "All three have reported." }];
}

/** `brief` is the text of the first user message. */
export function nextStep(brief: string, messages: readonly { role: string }[], isolation: Isolation): Step {
  const steps = CODERS.find(({ prompt }) => brief.includes(prompt))?.steps ?? mainSteps(isolation);
  const step = steps[messages.filter(({ role }) => role === "assistant").length];
  if (!step) throw new Error("The demo's script has no reply to this.");
  return step;
}

export function scriptedModel(ref: string, pause: Pause, isolation: Isolation): Model {
  return {
    ref,
    contextWindow: 200_000,
    maxOutputTokens: 4096,
    costOf: () => 0,
    async call({ messages, signal }) {
      const step = nextStep(messages[0]?.role === "user" ? messages[0].text : "", messages, isolation);
      await pause("waitsForRename" in step, signal);
      const toPart = ([name, input]: Call, index: number): ReplyPart => ({
        type: "call",
        id: `${messages.length}-${index}`,
        name,
        input: JSON.stringify(input),
      });
      const parts: ReplyPart[] = "calls" in step ? step.calls.map(toPart) : [{ type: "text", text: step.answer }];
      return { role: "assistant", model: ref, parts, contextTokens: 0 };
    },
  };
}
