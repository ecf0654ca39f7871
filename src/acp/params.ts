// The parameters of the editor's calls. Fields that Covey does not use are ignored.
import { isAbsolute } from "node:path";
import * as z from "zod";
import { describeIssues } from "../base/zod-issues.ts";
import { AcpError, CODES } from "./errors.ts";

const name = z.string().trim().min(1).max(1000);
const cwd = z.string().refine((path) => isAbsolute(path) && !path.includes("\0"), "Use an absolute path");
const pairs = z.array(z.object({ name: z.string(), value: z.string() })).default([]);
const marker = z.object({}).nullish().catch(null);
const base64 = z.string().refine((text) => !/[^\w+/=\s-]/.test(text), "Use base64");

const mcpServer = z.union(
  [
    z.object({ type: z.enum(["http", "sse"]), name, url: z.string(), headers: pairs }),
    z.object({ name, command: z.string().trim().min(1), args: z.array(z.string()).default([]), env: pairs }),
  ],
  'Give a server a "name", and a "command" or else the "type" http or sse and a "url"',
);

const block = z.discriminatedUnion(
  "type",
  [
    z.object({ type: z.literal("text"), text: z.string() }),
    z.object({ type: z.literal("image"), data: base64.min(1), uri: z.string().nullish() }),
    z.object({ type: z.literal("resource_link"), uri: z.string() }),
    z.object({
      type: z.literal("resource"),
      resource: z.union([z.object({ uri: z.string(), text: z.string() }), z.object({ uri: z.string(), blob: base64 })]),
    }),
  ],
  "Covey takes text, image, resource and resource_link",
);

const clientCapabilities = z.object({
  subagents: marker,
  session: z.object({ notices: marker }).nullish().catch(null),
  elicitation: z.object({ form: marker }).nullish().catch(null),
  auth: z.object({ terminal: z.boolean() }).nullish().catch(null),
});

const inSession = z.object({ sessionId: name });
const place = z.object({ cwd, mcpServers: z.array(mcpServer).default([]) });

const PARAMS = {
  initialize: z.object({ protocolVersion: z.int().min(0), clientCapabilities: clientCapabilities.nullish() }),
  authenticate: z.object({ methodId: z.string() }),
  "session/new": place,
  "session/load": place.extend(inSession.shape),
  "session/resume": place.extend(inSession.shape),
  "session/list": z.object({
    cwd: cwd.nullish(),
    cursor: z
      .string()
      .regex(/^\d{1,15}:.+$/, "Use the nextCursor of an earlier page")
      .nullish(),
  }),
  "session/close": inSession,
  "session/cancel": inSession,
  "session/prompt": inSession.extend({ prompt: z.array(block).min(1) }),
  "session/set_mode": inSession.extend({ modeId: name }),
  "session/set_config_option": inSession.extend({ configId: name, value: name }),
};

export type Method = keyof typeof PARAMS;
export type Params<Name extends Method> = z.infer<(typeof PARAMS)[Name]>;
export type Block = z.infer<typeof block>;
export type Capabilities = z.infer<typeof clientCapabilities>;

export function parseParams(method: string, params: unknown): unknown {
  if (!Object.hasOwn(PARAMS, method)) throw new AcpError(CODES.method, `Covey has no method ${method.slice(0, 100)}.`);
  const { data, error } = PARAMS[method as Method].safeParse(params ?? {});
  if (error) throw new AcpError(CODES.params, describeIssues(error));
  return data;
}
