// The session's hooks on a remote child's results. A formatter or a linter needs the files, so they run when the work is back.
import type { AgentHooks } from "../../environment/agent-hooks.ts";
import type { CallResult } from "../../remote/turn.ts";

/** Resolves with what the hooks say to the agent, each text once. */
export async function runResultHooks(hooks: AgentHooks, results: readonly CallResult[]): Promise<string> {
  const texts = new Set<string>();
  for (const result of results) {
    if (hooks.stopReason) break;
    texts.add(await hooks.onToolResult(result));
  }
  return [...texts].filter(Boolean).join("\n");
}
