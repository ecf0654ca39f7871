import { oneLine } from "../base/text.ts";
import { unquote } from "../base/unquote.ts";
import type { Task } from "../contract/agents.ts";
import type { Rule } from "../settings/rule.ts";
import type { Command, CommandContext } from "./command.ts";

export const fork: Command = async (argument, context) => {
  if (context.settings.subagents.background === "never")
    throw new Error('/fork starts background work, and subagents.background is "never".');
  const typed = argument.replace(/^--context(\s+|$)/, "");
  const prompt = unquote(typed);
  if (!prompt || typed.startsWith("--")) throw new Error("Give the new agent a prompt: /fork [--context] <prompt>");
  const title = oneLine(prompt, 60);
  return startChild({ title, prompt, context: typed === argument ? "fresh" : "fork" }, context);
};

/** Starts a background child of the main agent for the user. The `denyRules` bind the child and all below it. */
export async function startChild(
  task: Task,
  { tree, spawner, store }: CommandContext,
  denyRules: readonly Rule[] = [],
): Promise<string> {
  const { main } = tree;
  // A child inherits its parent's authority.
  const authority = { ...main.spec.authority, denyRules: denyRules.length > 0 ? denyRules : undefined };
  const [child] = await spawner.spawn({ ...main, spec: { ...main.spec, authority } }, [task], null);
  const started = `${child?.id} "${task.title}"`;
  // Otherwise the main agent would get a report from a child that it knows nothing of.
  store.inbox.post(tree.main.id, null, {
    kind: "notice",
    text: `[The user started the agent ${started}. Pass on its report.]`,
  });
  return `Started ${started}.`;
}
