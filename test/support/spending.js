// Runs a tree of agents that never finish against a budget, and adds up what the scripted provider bills for it.
import { deferred } from "../../src/base/async.ts";
import { totalTokens } from "../../src/base/usage.ts";
import { call, delegate, GO, hang, task } from "./script.js";
import { scriptOf } from "./workflow.js";
import { createWorld } from "./world.js";

/** Three bytes to a character. */
export const CHINESE = "这是一个大文件中的一行文字，后面还有更多的文字。\n".repeat(1500);
const IMAGE_DATA = /"[^"]*iVBORw0KGgo[^"]*"/g;
const countWith = (bytesPerToken, tokensPerImage) => (json) =>
  Math.ceil(Buffer.byteLength(json.replace(IMAGE_DATA, "")) / bytesPerToken) +
  (json.match(IMAGE_DATA)?.length ?? 0) * tokensPerImage;

/** How a provider counts the input of a request's JSON, and how much output it wants to write. */
const BILLING = {
  realistic: { input: countWith(3.5, 1500), output: 200 },
  /** As a gateway that counts the request's bytes, those of images too. */
  quarter: { input: (json) => Math.ceil(Buffer.byteLength(json) / 4), output: 20 },
  fixed: { input: () => 2000, output: 200 },
  worst: { input: countWith(1, 50_000), output: Number.POSITIVE_INFINITY },
};

const dollarsOf = ({ input, output, cacheRead, cacheWrite }) =>
  (input + output * 5 + cacheRead * 0.1 + cacheWrite * 1.25) / 1e6;

/** The start of a PNG file of that size, followed by `bytes` bytes. */
export function pngOf(width, height, bytes) {
  const header = Buffer.from("89504e470d0a1a0a0000000d49484452000000000000000008020000", "hex");
  header.writeUInt32BE(width, 16);
  header.writeUInt32BE(height, 20);
  return Buffer.concat([header, Buffer.alloc(bytes)]);
}

/** Each API's route for counting tokens, answered with `count` of the request's JSON. */
export const countingRoutes = (count) => ({
  "/v1/messages/count_tokens": (body) => ({ input_tokens: count(JSON.stringify(body)) }),
  "/v1/responses/input_tokens": (body) => ({ input_tokens: count(JSON.stringify(body)) }),
  "/v1/models/gemini-4-test:countTokens": (body) => ({ totalTokens: count(JSON.stringify(body)) }),
});

/** What an agent does at each of its steps. */
const WORK = {
  small: (step) => call("todo", { items: [{ text: `Step ${step}`, status: "pending" }] }),
  large: (step) => call("read", { path: "large.txt", offset: 1 + (step % 50) }),
  chinese: (step) => call("read", { path: "chinese.txt", offset: 1 + (step % 50) }),
  image: () => call("read", { path: "picture.png" }),
  once: () => ({ text: "Done." }),
};

const FAULTS = { cut: { breaks: "truncate" }, 429: { status: 429 }, 529: { status: 529 } };

const GROUPS = {
  workflow: () => call("workflow", { action: "start", name: "job" }),
  swarm: (names) =>
    call("swarm", {
      action: "start",
      goal: "Work",
      members: names.map((name) => ({ name, brief: task(name).prompt })),
    }),
};

/** Each ends a run once `halting` resolves, with its calls in flight. */
const HALTS = {
  async crash(w, halting) {
    const run = w.start(["-p", GO]);
    await halting;
    await run.crash();
  },
  async stop(w, halting) {
    const session = await w.open();
    const run = session.run(GO);
    await halting;
    await Promise.all([session.close(), run]);
  },
};

const namesOf = (prefix, count) => Array.from({ length: count }, (_, at) => `${prefix}${at}`);

/**
 * `shape` has `budget`, and may have:
 *   api, billing, limits, cached, counts (the provider has a counting route), work (a key of `WORK`, or one for each child)
 *   children, grandchildren (of each child), group (a key of `GROUPS`, which then has the budget)
 *   fault ([key of `FAULTS`, every how many calls of an agent]), halt ([key of `HALTS`, after how many calls])
 * Returns the share of the budget that the provider billed.
 */
export async function spend(shape) {
  const { budget, api, limits, children = 0, grandchildren = 0, group, fault, halt, work = "small" } = shape;
  const billing = BILLING[shape.billing ?? "realistic"];
  const billed = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  const cachedBy = new Map();
  const halting = deferred();
  let [calls, isHalted] = [0, false];

  const billedFor = (replyAt) => (request) => {
    calls++;
    if (halt && calls > halt[1] && !isHalted) {
      if (calls === halt[1] + Math.max(1, children)) halting.resolve();
      return hang();
    }
    const failure = fault && (request.step + 1) % fault[1] === 0 ? FAULTS[fault[0]] : {};
    if (failure.status) return failure;
    const input = billing.input(JSON.stringify(request.body));
    const cacheRead = shape.cached ? Math.min(input - 1, cachedBy.get(request.agent) ?? 0) : 0;
    const cacheWrite = shape.cached && (api ?? "anthropic") === "anthropic" ? input - 1 - cacheRead : 0;
    cachedBy.set(request.agent, input);
    const output = Math.min(billing.output, request.cap);
    const usage = { input: input - cacheRead - cacheWrite, output, cacheRead, cacheWrite };
    for (const kind of Object.keys(billed)) billed[kind] += usage[kind];
    return { ...replyAt(request), usage, ...failure };
  };
  const worker = (at) => billedFor(({ step }) => WORK[Array.isArray(work) ? work[at % work.length] : work](step));
  const parentOf = (names) =>
    billedFor(({ body }) =>
      JSON.stringify(body).includes(`<<${names[0]}>>`)
        ? { text: "Waiting." }
        : delegate(...names.map((name) => task(name))),
    );

  const names = namesOf("c", children);
  const script = { main: children > 0 ? parentOf(names) : worker(0), summary: billedFor(() => ({ text: "Notes." })) };
  for (const [at, name] of names.entries()) {
    const below = namesOf(`${name}g`, grandchildren);
    script[name] = grandchildren > 0 ? parentOf(below) : worker(at);
    for (const grandchild of below) script[grandchild] = worker(at);
  }
  // The main agent is outside the group's budget, but its provider counts in the same way.
  if (group)
    script.main = ({ step, body }) => ({
      ...(step === 0 ? GROUPS[group](names) : { text: "Done." }),
      usage: { input: billing.input(JSON.stringify(body)) },
    });

  const w = await createWorld({
    api,
    script,
    limits: { maxOutputTokens: 32_000, ...limits },
    provider: { countsTokens: shape.counts },
    routes: shape.counts ? countingRoutes(billing.input) : {},
    files: { "large.txt": "Some words that fill one line of a large file, and some more.\n".repeat(1000) },
    settings: {
      subagents: { maxConcurrent: 8 },
      ...(group ? { extensions: { [group]: { enabled: "always", budget } } } : { budget }),
    },
  });
  w.write("chinese.txt", CHINESE);
  w.write("picture.png", pngOf(1280, 720, 60_000));
  w.write(
    `${w.home}/workflows/job.ts`,
    scriptOf(`return Promise.all(${JSON.stringify(names)}.map((name) => step(name)));`),
  );

  if (halt) {
    await HALTS[halt[0]](w, halting.promise);
    isHalted = true;
  }
  const { status } = await (halt ? w.recover() : w.run());
  const share = Math.max(
    totalTokens(billed) / (budget.tokens ?? Number.POSITIVE_INFINITY),
    dollarsOf(billed) / (budget.costUsd ?? Number.POSITIVE_INFINITY),
  );
  return {
    w,
    status,
    share,
    calls,
    isSpent: status === "budget" || /budget is spent/.test(w.model.of("main").at(-1)?.heard),
  };
}
