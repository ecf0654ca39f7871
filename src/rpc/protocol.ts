// The RPC protocol's messages. The server validates with these schemas, and the published JSON Schema is made from
// them.

import * as z from "zod";
import type { AgentInfo } from "../contract/agents.ts";
import type { Changes, FileStat, UndoResult } from "../contract/changes.ts";
import type { Entry } from "../contract/entries.ts";
import { PERMISSION_MODES } from "../contract/enums.ts";
import type { SessionEvent } from "../contract/events.ts";
import type { RunResult } from "../contract/sessions.ts";

const text = z.string();
const nothing = z.strictObject({});
const state = z.enum(["queued", "working", "idle", "paused", "done", "failed", "stopped"]);
const reference = text.regex(/^\S+$/, "Use an agent's id or name");

const usage = z
  .object({
    input: z.number(),
    output: z.number(),
    cacheRead: z.number(),
    cacheWrite: z.number(),
    costUsd: z.number().nullable(),
    knownCostUsd: z.number().optional(),
    hasUnknownTokens: z.boolean().optional(),
  })
  .meta({ id: "Usage" });

const status = {
  id: text,
  parent: text.nullable(),
  name: text.nullable(),
  title: text,
  role: text,
  state,
  note: text.nullable(),
  isBlocked: z.literal(true).optional(),
};

const proof = z
  .object({
    check: z.enum(["passed", "failed", "already failing", "none"]),
    flaky: z.literal(true).optional(),
    testsChanged: z.array(text),
    oldTests: z.enum(["passed", "failed"]).nullable(),
    newTestsFailedBefore: z.boolean().nullable(),
    verifier: z.enum(["accepted", "rejected"]).nullable(),
  })
  .meta({ id: "Proof" });

const agent = z
  .object({
    ...status,
    model: text,
    usage,
    toolCalls: z.number(),
    filesChanged: z.array(text),
    delayedMessages: z.number(),
    worktree: z
      .object({ id: text, path: text, outcome: z.enum(["merged", "unchanged", "kept", "discarded"]).nullable() })
      .nullable(),
    proof: proof.nullable(),
  })
  .meta({ id: "Agent" }) satisfies z.ZodType<AgentInfo>;

const fileStat = z
  .object({ path: text, status: z.enum(["added", "modified", "deleted"]), added: z.number(), removed: z.number() })
  .meta({ id: "FileStat" }) satisfies z.ZodType<FileStat>;

const changeSummary = { files: z.array(fileStat), uncertain: z.array(fileStat) };

const fileDiffs = z.array(z.object({ ...fileStat.shape, patch: text }).meta({ id: "FileDiff" }));

const changes = z.object({
  files: fileDiffs,
  uncertain: fileDiffs,
  unmerged: z.array(z.object({ worktree: text, title: text, isKept: z.boolean(), files: fileDiffs })),
}) satisfies z.ZodType<Changes>;

const undoResult = z
  .object({ text, files: z.array(text), uncertain: z.array(text), irreversible: z.array(text) })
  .meta({ id: "UndoResult" }) satisfies z.ZodType<UndoResult>;

const runResult = z
  .object({
    status: z.enum(["done", "failed", "budget", "interrupted"]),
    text,
    error: text.nullable(),
    recoverable: z.boolean(),
    session: text,
    usage,
    refused: z.array(z.object({ agent: text, tool: text, reason: text })),
    changes: z.object(changeSummary),
    agents: z.array(agent),
    branch: z.object({ name: text, commits: z.array(z.object({ id: text, subject: text })) }).optional(),
  })
  .meta({ id: "RunResult" }) satisfies z.ZodType<RunResult>;

const session = z
  .object({
    id: text,
    cwd: text,
    main: text,
    model: text,
    mode: z.enum(PERMISSION_MODES),
    usage,
    hasUnfinishedWork: z.boolean(),
  })
  .meta({ id: "Session" });

const event = z.union([
  z.object({ type: z.literal("session"), session: text, agent: text, model: text, cwd: text }),
  z.object({ type: z.literal("warning"), text }),
  z.object({ type: z.literal("agent"), ...status }),
  z.object({ type: z.literal("text"), agent: text, text }),
  z.object({ type: z.literal("message"), agent: text, text }),
  z.object({ type: z.literal("notice"), agent: text, text, url: text.optional() }),
  z.object({ type: z.literal("tool_call"), agent: text, id: text, tool: text, input: z.unknown() }),
  z.object({ type: z.literal("tool_result"), agent: text, id: text, tool: text, isError: z.boolean(), text }),
  z.object({ type: z.literal("usage"), agent: text, usage }),
  z.object({ type: z.literal("retry"), agent: text, attempt: z.number(), waitMs: z.number(), reason: text }),
  z.object({
    type: z.literal("merge"),
    agent: text,
    files: z.array(fileStat),
    into: text.nullable(),
    isPartial: z.boolean(),
    proof: z
      .object({
        ...proof.shape,
        command: text.optional(),
        whySkipped: text.optional(),
        stillFailing: z.array(text).optional(),
      })
      .optional(),
  }),
  z.object({ type: z.literal("changes"), ...changeSummary }),
]) satisfies z.ZodType<SessionEvent>;

const entry = z.union([
  z.object({ kind: z.enum(["prompt", "reply"]), text, attached: z.array(text).optional() }),
  z.object({ kind: z.literal("call"), id: text, tool: text, input: z.unknown() }),
  z.object({ kind: z.literal("result"), id: text, isError: z.boolean(), text }),
  z.object({ kind: z.literal("report"), title: text, state, isBlocked: status.isBlocked, remark: text, text }),
  z.object({ kind: z.literal("message"), from: text, text }),
  z.object({ kind: z.literal("shell"), id: text, command: text, output: text, ending: text }),
  z.object({ kind: z.literal("compacted") }),
]) satisfies z.ZodType<Entry>;

const prompt = z.strictObject({ text: text.regex(/\S/, "Use text that is not empty") });
const asker = z.object({ id: text, title: text });
const reviewChoice = z.enum(["merge", "partial", "send back", "keep", "discard"]);

export const id = z.union([text, z.number()]);

/** The requests that the connected program sends to Covey. */
export const METHODS = {
  prompt: { params: prompt, result: runResult },
  steer: { params: prompt, result: nothing },
  interrupt: { params: nothing, result: z.object({ unread: z.array(text) }) },
  command: { params: z.strictObject({ line: text }), result: z.object({ text }) },
  recover: { params: nothing, result: runResult },
  changes: { params: z.strictObject({ agent: reference.optional() }), result: changes },
  undo: {
    params: z.strictObject({ agent: reference.optional(), withUncertain: z.boolean().optional() }),
    result: undoResult,
  },
  redo: { params: nothing, result: undoResult },
  "session.get": { params: nothing, result: session },
  "session.list": { params: nothing, result: z.array(z.object({ id: text, usedAt: z.number(), firstPrompt: text })) },
  "session.switch": { params: z.strictObject({ id: text.min(1).optional() }), result: session },
  "agents.list": { params: nothing, result: z.array(agent) },
  "agents.transcript": {
    params: z.strictObject({ agent: reference, after: z.int().min(0).optional() }),
    result: z.object({ entries: z.array(entry), cursor: z.number(), isReplacement: z.literal(true).optional() }),
  },
  "agents.message": {
    params: z.strictObject({ agent: reference, text: text.trim().min(1) }),
    result: z.object({ text }),
  },
  "agents.stop": { params: z.strictObject({ agent: reference }), result: z.object({ text }) },
};

/** The requests that Covey sends to the connected program. */
export const DIALOGS = {
  "dialog.approve": {
    params: z.object({
      agent: asker,
      tool: text,
      input: z.unknown(),
      reason: text,
      replacement: z.object({ before: text, after: text }).optional(),
      host: text.optional(),
      rule: z.object({ tool: text, host: text, decision: text }).optional(),
    }),
    result: z.strictObject({ decision: z.enum(["once", "always", "save", "deny"]) }),
  },
  "dialog.ask": {
    params: z.object({ agent: asker, question: text, options: z.array(text).readonly() }),
    result: z.strictObject({ answer: text.nullable() }),
  },
  "dialog.review": {
    params: z.object({
      agent: asker,
      worktree: z.object({ id: text, path: text }),
      reason: text,
      diff: text,
      conflicts: z.array(text),
      choices: z.array(reviewChoice),
    }),
    result: z.strictObject({ choice: reviewChoice, note: text.optional() }),
  },
  "dialog.confirm": { params: z.object({ title: text, text }), result: z.strictObject({ confirmed: z.boolean() }) },
};

export const NOTIFICATIONS = {
  event,
  /** Says how many events were dropped because the connected program was not reading. */
  lagged: z.object({ dropped: z.number() }),
  "dialog.withdrawn": z.object({ id }),
};

export type Params<Call extends { params: z.ZodType }> = z.infer<Call["params"]>;
export type Result<Call extends { result: z.ZodType }> = z.infer<Call["result"]>;
