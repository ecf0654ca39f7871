// The parameters and descriptions of the tools. Unknown fields are refused, so a client can pass nothing that widens a child.
import * as z from "zod";
import { ISOLATIONS, PERMISSION_MODES } from "../contract/enums.ts";

/** Some clients cut a call off after a minute. */
export const MAX_CALL_SECONDS = 45;

const task = z.strictObject({
  title: z.string().trim().min(1).describe("A few words"),
  prompt: z.string().trim().min(1).describe("The whole brief. The agent sees nothing of your conversation"),
  role: z.string().optional().describe("coder, explorer, reviewer or one of the project's roles"),
  isolation: z.enum(ISOLATIONS).optional().describe("worktree: a git copy of the files, checked and merged on success"),
  model: z.string().optional().describe("Default: Covey's. acp/<name> is another program's agent"),
  name: z.string().max(64).optional().describe("To refer to it by"),
  resume: z.string().optional().describe("An ended agent to continue"),
  after: z.array(z.string()).optional().describe("Task names or ids to wait for"),
  files: z.array(z.string()).optional().describe("Globs it may change"),
  attempts: z.int().min(2).max(8).optional().describe("2-8; the best lands"),
  verify: z.boolean().optional().describe("Tests its tests, reviews its diff"),
  mode: z.enum(PERMISSION_MODES).optional().describe("Only to tighten permissions"),
  max_turns: z.int().min(1).optional(),
});

export const INSTRUCTIONS =
  "Covey runs coding agents in parallel in this project, in git worktrees if asked, and checks and merges their work. Call start with all the tasks, then wait until each has reported. Only the user can answer an approval.";

export const START = {
  description: "Start a Covey agent per task, in parallel. Returns their ids at once. Get their reports with wait.",
  inputSchema: z.strictObject({ tasks: z.array(task).min(1) }),
};

export const WAIT = {
  description: `Wait until the agents have ended or one needs an answer, for at most ${MAX_CALL_SECONDS} seconds. Returns new reports, questions, requests for the user, and the progress of the rest. Call it again while any has not ended.`,
  inputSchema: z.strictObject({
    ids: z
      .array(z.string())
      .optional()
      .describe("Ids or names. Default: all yours. A report asked for here is repeated"),
    seconds: z.number().min(0).optional().describe("0 only looks"),
    offset: z.int().min(0).optional().describe("With one id: where to read on in a long answer"),
  }),
};

export const SEND = {
  description: "Send an agent a message, or the answer to its question. It cannot answer an approval.",
  inputSchema: z.strictObject({ to: z.string().describe("An id or name"), text: z.string().trim().min(1) }),
};

export const STOP = {
  description: "Stop agents and their children. Changes stay, unmerged if in a worktree.",
  inputSchema: z.strictObject({ ids: z.array(z.string()).min(1) }),
};

export type TaskInput = z.infer<typeof task>;
export type WaitInput = z.infer<typeof WAIT.inputSchema>;
