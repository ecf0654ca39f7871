import { relative } from "node:path";
import * as z from "zod";
import { untilAborted, waitAtMost } from "../../base/async.ts";
import { lazySchema } from "../../base/lazy-schema.ts";
import type { Permit } from "../../policy/policy.ts";
import { onlyReads } from "../../policy/shell/only-reads.ts";
import { waitForCommand } from "../../process/wait-for-command.ts";
import { toRaw } from "../../workspace/git/raw-path.ts";
import { PUSH_REFUSAL } from "../../workspace/pool/push-guard-scripts.ts";
import { liesInBuildOutput } from "../../workspace/worktree/build-output.ts";
import { OutputCapture } from "../output.ts";
import { defineTool } from "../tool.ts";
import type { ToolContext } from "../tool-context.ts";
import { Job } from "./shell-job.ts";
import { TimeLimit } from "./time-limit.ts";

const DEFAULT_TIMEOUT_S = 120;
/** A timeout of up to an hour is never shortened: ending a long build early would do more harm than the wait. */
const TIMEOUT = new TimeLimit("timeout", { max: 86_400, millisecondsFrom: 3600 });
const GRACE_WHEN_SUSPENDED_MS = 10_000;
/** Linux passes no argument over 128 KiB to a program. */
const MAX_COMMAND_BYTES = 120_000;

export const bash = defineTool({
  name: "bash",
  description:
    "Run a command in a fresh bash in your directory, without input. Ends what it leaves running: set background for servers.",
  parameters: lazySchema(() =>
    z.strictObject({
      command: z
        .string()
        .min(1)
        .refine(
          (command) => Buffer.byteLength(command) <= MAX_COMMAND_BYTES,
          "It is over 120 kB. Write a script file and run that",
        ),
      timeout: TIMEOUT.schema.positive().optional().describe(`Seconds, default ${DEFAULT_TIMEOUT_S}`),
      background: z.boolean().optional(),
      unconfined: z.boolean().optional().describe("Only if the sandbox blocked it"),
    }),
  ),
  access: ({ command, unconfined }) => ({ kind: "command", command, ...(unconfined && { unconfined }) }),
  isReadOnly: ({ command, background }) => !background && onlyReads(command),
  untilReady: (context) => context.untilCommandsCanRun(),
  async run({ command, timeout, background }, context, executionKey, permit) {
    if (background && !context.hasTool("job")) throw new Error("You have no job tool, so run it without background.");
    const { seconds, note } = TIMEOUT.interpret(timeout ?? DEFAULT_TIMEOUT_S);
    const job = await startJob(background ? withoutFinalAmpersand(command) : command, permit, context);
    if (background) {
      job.executionKey = executionKey;
      job.network?.markAsBackground();
      if (timeout) void enforceTimeout(job, seconds);
      return { text: joinLines(`Started job ${context.jobs.push(job)}. Read or stop it with the job tool.`, note) };
    }
    await untilAborted(enforceTimeout(job, seconds), context.signal).catch(() => interrupt(job, context));
    const isError = job.ending !== "exit code 0";
    const output = job.output.take(context.outputLimit).trimEnd();
    const outcome = joinLines(output, isError ? `[${job.ending}]` : "") || "[no output]";
    const text = joinLines(outcome, job.leftoversNote(context.hasTool("job")), job.explanation(output), note);
    const refusedInside = context.worktree && outcome.split("\n").includes(PUSH_REFUSAL) ? PUSH_REFUSAL : undefined;
    return { text, isError, isPaged: true, refusedInside, ...job.takeFacts() };
  },
});

const joinLines = (...lines: string[]) => lines.filter(Boolean).join("\n");

/**
 * Drops a trailing `&`. With it the shell would exit at once, and Covey would end the process that should keep running.
 */
const withoutFinalAmpersand = (command: string) => command.replace(/(?<=[^&\\])&\s*$/, "");

async function startJob(command: string, permit: Permit, context: ToolContext): Promise<Job> {
  const { cwd, worktree, changes, saved, outputLimit, exec } = context;
  // Build output is not reported as changed, because a reported file that cannot be merged makes Covey keep the
  // worktree.
  const isBuildOutput = (file: string) => worktree !== undefined && liesInBuildOutput(cwd, toRaw(relative(cwd, file)));
  const changedFiles = changes.watch(command, cwd, isBuildOutput);
  const running = await exec(command, { permit, onOutput: (text) => job.record(text) });
  const job: Job = new Job(command, new OutputCapture(saved, outputLimit()), running, changedFiles);
  return job;
}

async function enforceTimeout(job: Job, seconds: number): Promise<void> {
  await waitForCommand(seconds * 1000, job.ended, job.network);
  if (job.ending === null) await job.fail(`timed out after ${seconds}s; raise timeout, or set background`);
}

async function interrupt(job: Job, context: ToolContext): Promise<void> {
  if (context.isSuspended()) await waitAtMost(GRACE_WHEN_SUSPENDED_MS, job.ended);
  if (job.ending === null) await job.stop("interrupted; it may have done part of its work");
}
