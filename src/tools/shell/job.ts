import * as z from "zod";
import { untilAborted, waitAtMost } from "../../base/async.ts";
import { lazySchema } from "../../base/lazy-schema.ts";
import { oneLine } from "../../base/text.ts";
import { defineTool } from "../tool.ts";
import type { Job } from "./shell-job.ts";
import { TimeLimit } from "./time-limit.ts";

/** A wait of 1000 or more is read as milliseconds. A wrong guess is harmless, since the wait only ends early. */
const WAIT = new TimeLimit("wait", { max: 3600, millisecondsFrom: 1000 });

export const job = defineTool({
  name: "job",
  description: "List or stop your background commands, or read new output.",
  parameters: lazySchema(() =>
    z.strictObject({
      action: z.enum(["list", "output", "stop"]),
      id: z.preprocess((id) => (typeof id === "number" ? String(id) : id), z.string().optional()),
      wait: WAIT.schema.min(0).optional().describe("Seconds output waits for the end"),
    }),
  ),
  async run({ action, id, wait }, { jobs, signal, outputLimit }) {
    const listing = () => jobs.map((job, index) => `${index + 1}: ${describe(job)}`).join("\n") || "You have no jobs.";
    if (action === "list") return { text: listing() };
    const chosen = id === undefined && jobs.length === 1 ? jobs[0] : jobs[Number(id) - 1];
    if (!chosen) throw new Error(`Give the id of one of your jobs.\n${listing()}`);

    const { seconds, note } = WAIT.interpret(action === "output" ? (wait ?? 0) : 0);
    if (action === "stop") await chosen.stop();
    else if (seconds) await waitAtMost(seconds * 1000, untilAborted(chosen.ended, signal));
    const output = chosen.output.take(outputLimit).trimEnd();
    const notes = [chosen.leftoversNote(true), chosen.explanation(output), note];
    const text = [output || "[no new output]", describe(chosen), ...notes].filter(Boolean).join("\n");
    return { text, isPaged: true, ...chosen.takeFacts() };
  },
});

const describe = ({ command, ending }: Job) => `[${ending ?? "running"}] ${oneLine(command, 100)}`;
