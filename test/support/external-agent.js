// A repository whose main agent hands one task to the scripted ACP agent.
import { fileURLToPath } from "node:url";
import { createRepositoryWorld } from "./repository.js";
import { delegate } from "./script.js";

const PROGRAM = fileURLToPath(new URL("scripted-acp-agent.mjs", import.meta.url));

export const TASK = "Mend the parser.";
export const outside = (rest) => ({ title: "x", name: "x", prompt: TASK, model: "acp/other", ...rest });

/** Steps for the agent. */
export const edits = (path, text = "new\n", rest = {}) => ({
  call: { kind: "edit", content: [{ type: "diff", path, newText: text }] },
  writes: { [path]: text },
  ...rest,
});
export const runs = (command, rest) => ({ call: { kind: "execute", rawInput: { command } }, ...rest });
export const TELL = { tell: true };

/** `agent` is the script of `scripted-acp-agent.mjs`, or the steps of its only turn. */
export async function createExternalWorld(agent, { task, main = [], settings, ...options } = {}) {
  const script = Array.isArray(agent) ? { turns: [agent] } : agent;
  const externalAgents = { other: { command: process.execPath, args: [PROGRAM, JSON.stringify(script)] } };
  const world = await createRepositoryWorld({
    files: { a: "old\n" },
    script: { main: [delegate(outside(task)), ...main] },
    settings: { externalAgents, ...settings },
    ...options,
  });
  const told = () => world.events.filter(({ type, text }) => type === "message" && text.startsWith('{"pid"'));
  /** `log` gives what the agent last told of the messages that it was sent. */
  return { ...world, log: () => JSON.parse(told().at(-1).text), report: () => world.model.of("main").at(-1).news };
}
