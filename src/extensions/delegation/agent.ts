import * as z from "zod";
import type { Caller, Host, Task } from "../../api/index.ts";
import { count } from "../../base/text.ts";
import { ISOLATIONS, PERMISSION_MODES } from "../../contract/words.ts";
import { label, survey } from "./describe.ts";
import guidance from "./guidance.md";
import { offerRoles } from "./roles.ts";

const task = z.strictObject({
  title: z.string().trim().min(1).describe("A few words"),
  prompt: z.string().trim().min(1).describe("The whole brief"),
  role: z.string().optional(),
  model: z.string().optional().describe("Default: yours"),
  context: z.enum(["fresh", "fork"]).optional().describe("fork: it gets your conversation"),
  isolation: z.enum(ISOLATIONS).optional().describe("worktree: a git copy of your files, merged back if it succeeds"),
  resume: z.string().optional().describe("An ended agent to continue"),
  name: z.string().max(64).optional().describe("To refer to it by"),
  max_turns: z.int().min(1).optional(),
  mode: z.enum(PERMISSION_MODES).optional().describe("Only to tighten permissions"),
  team: z.string().optional().describe("With name: it joins that team"),
});

const parameters = z.strictObject({ tasks: z.array(task).min(1), background: z.boolean().optional() });

export type AgentCall = z.infer<typeof parameters>;

export const toTask = ({ max_turns, team: _, ...rest }: z.infer<typeof task>): Task => ({
  ...rest,
  maxTurns: max_turns,
});

export function addAgentTool(host: Host): void {
  host.addTool({
    name: "agent",
    description: `Start child agents, one for each task. They work in parallel, in your directory unless isolated. Roles:\n${offerRoles(host)}`,
    guidance,
    isRepeatable: true,
    changesFiles: false,
    parameters,
    async run({ tasks, background }, caller) {
      const children = await caller.spawn(tasks.map(toTask));
      if (runsInBackground(host, caller, background)) {
        const started = children
          .map((child) => `${label(child)} (${child.role})${child.remark ? `. ${child.remark}` : ""}`)
          .join("\n");
        return `Started ${count(children.length, "agent")}:\n${started}\nReports will come to you. Do other work, or end your turn to wait.`;
      }
      const ids = children.map((child) => child.id);
      await caller.wait(ids);
      const remarks = children.flatMap((child) => (child.remark ? `${label(child)}: ${child.remark}` : []));
      return [
        ...remarks,
        survey(
          ids.map((id) => caller.find(id)),
          caller,
        ),
      ].join("\n");
    },
  });
}

/** In the default mode the main agent never waits, whatever it asks for: the user must be able to reach it. */
export const neverWaits = (host: Host, caller: Caller): boolean => caller.isMain && host.background === true;

export const runsInBackground = (host: Host, caller: Caller, asked: boolean | undefined) =>
  neverWaits(host, caller) || (asked === true && host.background !== "never");
