// Simulates a tree of agents from a seed, which decides the model's replies, the clock, the ids and when the store
// fails.
import { setImmediate } from "node:timers/promises";
import { expect, vi } from "vitest";
import * as z from "zod";
import { ModelError } from "../../src/model/model-error.ts";
import { Database } from "../../src/store/database.ts";
import { demandPairing } from "./dialects/shared.js";

/** A seeded random number generator (mulberry32). */
export function randomFrom(seed) {
  let state = seed;
  function next() {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), 1 | state);
    mixed = (mixed + Math.imul(mixed ^ (mixed >>> 7), 61 | mixed)) ^ mixed;
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  }
  const below = (limit) => Math.floor(next() * limit);
  return { next, below, pick: (items) => items[below(items.length)] };
}

/** A store that fails every write from the nth on, which leaves the database as a killed process would. */
export function mortalStore() {
  const { run } = Database.prototype;
  const store = { writesLeft: Number.POSITIVE_INFINITY, isDead: () => store.writesLeft < 0 };
  const spy = vi.spyOn(Database.prototype, "run").mockImplementation(function (sql, ...values) {
    store.writesLeft--;
    return run.call(this, store.isDead() ? "KILLED" : sql, ...values);
  });
  return Object.assign(store, { restore: () => spy.mockRestore() });
}

const costOf = ({ input, cacheWrite, output }) => (input + 1.25 * cacheWrite + 5 * output) / 1e6;

/** Returns a function that picks the tool calls of an agent's nth reply. If it picks none, the agent answers. */
function delegators(random) {
  const tags = [];
  let effects = 0;

  /** A task's tag names its ancestors, and contains "r" if the task or an ancestor has a read-only role. */
  function newTask(parent) {
    const role = random.pick([undefined, undefined, "coder", "explorer"]);
    const tag = `${parent}-${role === "explorer" ? "r" : "w"}${tags.length}`;
    tags.push(tag);
    const kind = random.pick([{ role }, { role }, { role, context: "fork" }]);
    return { title: tag, prompt: `<<${tag}>> Work.`, max_turns: random.pick([2, 9]), ...kind };
  }

  const someone = () => random.pick(tags) ?? "nobody";
  /** Some tasks come after a sibling, of this call or an earlier one. An older tag never closes a cycle. */
  function newOrderedTask(parent) {
    const siblings = tags.filter((tag) => tag.slice(0, tag.lastIndexOf("-")) === parent);
    const isFollower = siblings.length > 0 && random.next() < 0.3;
    return { ...newTask(parent), ...(isFollower && { after: [random.pick(siblings), random.pick(siblings)] }) };
  }

  function spawn(tag) {
    const tasks = Array.from({ length: 1 + random.below(3) }, () => newOrderedTask(tag));
    return ["agent", { tasks: random.pick([tasks, tasks.toReversed()]), background: random.next() < 0.5 }];
  }
  const resume = (title) => ["agent", { tasks: [{ title, prompt: `<<${title}>> Again.`, resume: title }] }];
  const effect = () => ["effect", { name: String(effects++) }];
  const moves = [
    ...[spawn, spawn, spawn, effect, effect],
    (tag) => ["write", { path: `${tag}.out`, content: "x" }],
    () => ["send_message", { to: random.pick([someone(), "parent"]), text: "Hello." }],
    () => ["agent_stop", { ids: [someone()] }],
    () => ["agent_result", {}],
    () => ["ask", { question: "Well?" }],
    () => resume(someone()),
  ];

  return (tag, step) => {
    const isMain = tag === "m";
    if (step > 0 && (step > (isMain ? 6 : 3) || random.next() < 0.25)) return [];
    return Array.from({ length: 1 + random.below(2) }, () => (isMain && step === 0 ? spawn : random.pick(moves))(tag));
  };
}

/** A model whose agents do random things. It checks each request, and keeps what the test checks at the end. */
export function randomModel(random, { contextWindow, maxOutputTokens, maxConcurrent, isDead, players = delegators }) {
  const seen = { billed: 0, cost: 0, effects: [], faults: [], requests: [] };
  const stepsOf = new Map();
  let [callCount, childrenTalking] = [0, 0];

  const callsOf = players(random);

  function partsFor(tag) {
    const step = stepsOf.get(tag) ?? 0;
    stepsOf.set(tag, step + 1);
    if (tag !== "m" && random.next() < 0.05)
      throw new ModelError("A scripted failure.", random.pick(["final", "final", "quota"]));
    const calls = callsOf(tag, step);
    if (calls.length === 0) return [{ type: "text", text: `Done. ${"x".repeat(random.below(3000))}` }];
    return calls.map(([name, input]) => ({
      type: "call",
      id: `call${callCount++}`,
      name,
      input: JSON.stringify(input),
    }));
  }

  function check({ messages }, tag) {
    const turns = messages.flatMap((message) => {
      if (message.role === "assistant")
        return [
          { role: "assistant" },
          ...message.parts.flatMap(({ type, id }) => (type === "call" ? { role: "call", id } : [])),
        ];
      return message.role === "tool" ? { role: "result", id: message.callId } : { role: "user" };
    });
    try {
      demandPairing(turns);
      expect(childrenTalking).toBeLessThanOrEqual(maxConcurrent);
    } catch (error) {
      seen.faults.push(`${tag}: ${error.message}`);
    }
  }

  async function call(request) {
    const told = request.messages.flatMap(({ role, text }) => (role === "user" ? text : [])).join();
    const tag = request.prefix.tools.length === 0 ? null : [...told.matchAll(/<<([\w-]+)>>/g)].at(-1)[1];
    if (request.signal.aborted) seen.faults.push(`${tag} called the model after it was stopped`);
    const { maxOutputTokens, settle } = await request.permit();
    if (isDead()) throw new Error("This process is dead.");
    const usage = {
      input: Math.ceil(JSON.stringify([request.prefix, request.messages]).length / 4),
      output: 1 + random.below(maxOutputTokens),
      cacheRead: 0,
      cacheWrite: 0,
    };
    usage.costUsd = costOf(usage);
    seen.cost += usage.costUsd;
    seen.billed += usage.input + usage.output;
    seen.requests.push(tag);

    const weight = Number(tag !== null && tag !== "m");
    childrenTalking += weight;
    check(request, tag);
    for (let ticks = random.below(6); ticks > 0 && !request.signal.aborted; ticks--) await setImmediate();
    childrenTalking -= weight;
    request.onBegin();
    settle(
      request.signal.aborted && random.next() < 0.8
        ? { usage: null, unknown: "everything" }
        : { usage, unknown: "nothing" },
    );
    request.signal.throwIfAborted();
    const parts = tag === null ? [{ type: "text", text: "Notes." }] : partsFor(tag);
    return { role: "assistant", model: "mock/m", parts, contextTokens: usage.input + usage.output };
  }

  /** A tool with a side effect, which must never happen twice. */
  const extension = (host) =>
    host.addTool({
      name: "effect",
      description: "",
      parameters: z.object({ name: z.string() }),
      run: ({ name }) => setImmediate(`Effect ${seen.effects.push(name)}.`),
    });

  return { seen, extension, model: { ref: "mock/m", contextWindow, maxOutputTokens, costOf, call } };
}
