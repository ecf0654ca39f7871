// The shapes of all that a worker sends. A field that is not named here is dropped, so it can name no agent or worktree.
import * as z from "zod";
import { oneLine } from "../../base/text.ts";

const count = z.int().min(0);
const money = z.number().min(0);
const amount = z.object({ tokens: money, costUsd: money });
const key = z.string().min(1).max(1000);
const span = z.object({ startedAt: count, endedAt: count });
const usage = z.object({ input: count, output: count, cacheRead: count, cacheWrite: count, costUsd: money.nullable() });
const image = z.object({ mediaType: z.string(), base64: z.string() });

const part = z.union([
  z.looseObject({ type: z.enum(["text", "reasoning"]), text: z.string() }),
  z.looseObject({ type: z.literal("call"), id: z.string(), name: z.string(), input: z.string() }),
]);

/** Loose, since a message goes back to a worker's model with whatever its provider needs. */
const message = z.discriminatedUnion("role", [
  z.looseObject({
    role: z.literal("user"),
    text: z.string(),
    mail: z.array(count).optional(),
    images: z.array(image).optional(),
    instructionsFrom: z.string().optional(),
  }),
  z.looseObject({ role: z.literal("assistant"), model: z.string(), parts: z.array(part), contextTokens: money }),
  z.looseObject({
    role: z.literal("tool"),
    callId: z.string(),
    tool: z.string(),
    text: z.string(),
    isError: z.boolean(),
    image: image.optional(),
  }),
]);

const prefix = z.looseObject({
  system: z.string(),
  tools: z.array(z.looseObject({ name: z.string(), description: z.string(), parameters: z.looseObject({}) })),
});

const facts = z.object({
  tool: z.string().nullable(),
  filesChanged: z.array(z.string()).optional(),
  failedCommand: z.object({ command: z.string(), how: z.string() }).optional(),
  refused: z.boolean().optional(),
});

/** The events that a worker may cause. A merge, a usage or the address of a server is only for the session to tell. */
export const shownEvent = z.discriminatedUnion("type", [
  z.object({ type: z.enum(["text", "message", "notice"]), text: z.string() }),
  z.object({ type: z.literal("tool_call"), id: z.string(), tool: z.string(), input: z.unknown() }),
  z.object({
    type: z.literal("tool_result"),
    id: z.string(),
    tool: z.string(),
    isError: z.boolean(),
    text: z.string(),
  }),
  z.object({ type: z.literal("retry"), attempt: count, waitMs: money, reason: z.string() }),
]);

const numbered = z.object({ number: count });
const update = z.discriminatedUnion("kind", [
  numbered.extend({ kind: z.literal("conversation"), prefix }),
  numbered.extend({ kind: z.literal("message"), message }),
  numbered.extend({ kind: z.literal("model call"), model: z.string(), usage, span }),
  numbered.extend({ kind: z.literal("tool call"), facts, span }),
  numbered.extend({ kind: z.literal("refused"), tool: z.string(), reason: z.string() }),
  numbered.extend({ kind: z.literal("event"), event: z.unknown() }),
]);

export type CheckedUpdate = z.infer<typeof update>;

/** Without the rules that a local request offers to add: an answer to a worker changes nothing in the session. */
const approval = z.object({
  id: z.string(),
  tool: z.string(),
  input: z.unknown(),
  reason: z.string(),
  access: z
    .union([
      z.object({ kind: z.literal("command"), command: z.string() }),
      z.object({ kind: z.enum(["read", "write"]), path: z.string() }),
      z.object({ kind: z.literal("fetch"), host: z.string() }),
      z.unknown().transform(() => undefined),
    ])
    .optional(),
  replacement: z.object({ before: z.string(), after: z.string() }).optional(),
  host: z.string().optional(),
  leavesSandbox: z.boolean().optional(),
});

const callOf = <Name extends string, Params extends z.ZodRawShape>(name: Name, params: Params) =>
  z.object({ name: z.literal(name), params: z.object(params) });

export const workerCall = z.discriminatedUnion("name", [
  callOf("updates", { updates: z.array(update) }),
  callOf("listen", { after: count, isPaused: z.boolean(), mode: z.string() }),
  callOf("stopping", {}),
  callOf("allowance", {
    key,
    least: z.object({ tokens: money.nullable(), costUsd: money.nullable() }),
    whole: amount.optional(),
    unused: amount.optional(),
  }),
  callOf("approve", { key, request: approval }),
  callOf("ask", { key, question: z.string() }),
  callOf("send", { key, to: z.string(), text: z.string() }),
  callOf("beforeCall", { key, tool: z.string(), input: z.unknown() }),
]);

export type CheckedCall = z.infer<typeof workerCall>;

const attempt = z.int().min(1);

export const turnResult = z.union([
  z.object({ attempt, parcel: z.object({ ref: z.string(), commit: z.string() }) }),
  z.object({ attempt, failure: z.string(), usage: usage.nullable() }),
]);

export const turnOutput = z.object({
  outcome: z.object({
    state: z.enum(["done", "failed", "stopped"]),
    answer: z.string(),
    note: z.string().nullable(),
    isBlocked: z.boolean().optional(),
  }),
  isSuspended: z.boolean(),
  updates: z.array(update),
  spent: amount.optional(),
  results: z
    .array(z.object({ id: z.string(), tool: z.string(), input: z.unknown(), text: z.string(), isError: z.boolean() }))
    .optional(),
});

export function checked<Shape>(schema: z.ZodType<Shape>, value: unknown): Shape {
  const { success, data, error } = schema.safeParse(value);
  if (success) return data;
  const [issue] = error.issues;
  const problem = oneLine(`${issue?.path.join(".")}: ${issue?.message}`, 200);
  throw new Error(
    `The worker sent something that Covey cannot use (${problem}). Check that both have the same version.`,
  );
}
