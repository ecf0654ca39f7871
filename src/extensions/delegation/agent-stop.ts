import * as z from "zod";
import type { Host } from "../../api/index.ts";
import { findAll, hasEnded, label } from "./describe.ts";

export function addAgentStopTool(host: Host): void {
  host.addTool({
    name: "agent_stop",
    description: "Stop agents and their children. Their changes stay, unmerged if in a worktree.",
    isRepeatable: true,
    changesFiles: false,
    parameters: z.strictObject({ ids: z.array(z.string()).min(1) }),
    async run({ ids }, caller) {
      const agents = findAll(ids, caller);
      await Promise.all(agents.map(({ id }) => caller.stop(id)));
      const lines = agents.map((agent) => `${label(agent)} ${hasEnded(agent) ? "had already ended" : "is stopped"}.`);
      // As an error, a model that does nothing else is noticed and ended.
      if (agents.every(hasEnded)) throw new Error([...lines, "There is nothing to stop."].join("\n"));
      return lines.join("\n");
    },
  });
}
