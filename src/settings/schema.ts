import * as z from "zod";
import { type BudgetLimits, EFFORTS, type Effort, PERMISSION_MODES, type PermissionMode } from "../contract/enums.ts";
import type { HostSettings } from "../contract/host.ts";
import type { Keybindings } from "../contract/keybindings.ts";
import { type ExternalAgentSettings, externalAgents } from "./external-agents.ts";
import { hooks } from "./hooks.ts";
import { canonicalHost, LOCALHOST, parseHostPattern } from "./host-pattern.ts";
import { keybindings } from "./keybindings.ts";
import { DEFAULT_REMOTE, type RemoteSettings, remote } from "./remote.ts";
import type { Rule } from "./rule.ts";
import { type LanguageServerSettings, languageServers, mcpServers } from "./servers.ts";

/** From the loosest to the strictest. */
export const SANDBOX_MODES = ["off", "auto", "require"] as const;
export const TEAMMATE_MODES = ["in-process", "tmux"] as const;
const THEMES = ["auto", "dark", "light"] as const;
const APIS = ["anthropic", "openai-responses", "openai-chat", "gemini"] as const;

export type SandboxMode = (typeof SANDBOX_MODES)[number];
export type Api = (typeof APIS)[number];

export const stricterMode = (a: PermissionMode, b: PermissionMode): PermissionMode =>
  PERMISSION_MODES.indexOf(a) < PERMISSION_MODES.indexOf(b) ? a : b;

/** A schema that accepts one of `words`, in any letter case. */
export const caseInsensitiveEnum = <const Words extends readonly [string, ...string[]]>(words: Words) =>
  z.preprocess((value) => (typeof value === "string" ? value.toLowerCase() : value), z.enum(words));

// Each schema is a function, because building them all would take a tenth of a start, and a file has few settings.
const text = () => z.string().trim().min(1, "Use text that is not empty");
const atLeast = (min: number) => z.int(`Use a whole number of at least ${min}`).min(min);
const dollars = () => z.number("Use a number of US dollars for a million tokens").min(0);
/** Node's timers fire at once when given a longer delay. */
const MAX_TIMEOUT_MS = 2 ** 31 - 1;

const price = () =>
  z.strictObject({
    input: dollars(),
    output: dollars(),
    cacheRead: dollars().optional(),
    cacheWrite: dollars().optional(),
  });

const model = () =>
  z.strictObject({ contextWindow: atLeast(1000), maxOutputTokens: atLeast(16), price: price() }).partial();

const provider = () =>
  z
    .strictObject({
      api: caseInsensitiveEnum(APIS),
      baseUrl: z.url({ protocol: /^https?$/, error: 'Use a URL such as "http://127.0.0.1:8080/v1"' }),
      apiKeyEnv: z.string().regex(/^[A-Za-z_]\w*$/, "Use the name of an environment variable, not the key itself"),
      apiKeyCommand: text(),
      headers: z.record(
        z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/, "Use a header name without spaces or colons"),
        z.string().regex(/^[\t\x20-\x7e]*$/, "Use one line of ASCII text"),
      ),
      idleTimeoutMs: atLeast(1).max(MAX_TIMEOUT_MS, `Use at most ${MAX_TIMEOUT_MS}`),
      maxRetries: atLeast(0),
      webSearch: z.boolean(),
      countsTokens: z.boolean(),
      models: z.record(z.string(), model()),
    })
    .partial();

const rule = () =>
  z
    .strictObject(
      {
        decision: caseInsensitiveEnum(["allow", "ask", "deny"]),
        command: text()
          .regex(/^[^|;&\n]*$/, "Name one command: each part of a pipeline or list is matched alone")
          .optional(),
        tool: text().toLowerCase().optional(),
        path: text().optional(),
        host: text().toLowerCase().optional(),
      },
      'Use an object such as { "command": "git push", "decision": "ask" }, or "tool" with an optional "path" or "host"',
    )
    .refine((rule) => rule.command || rule.tool, 'Give the rule a "command" or a "tool"')
    .refine(
      (rule) => !rule.command || !(rule.path || rule.host || (rule.tool && rule.tool !== "bash")),
      'Split it in two: a rule with "command" takes no "tool", "path" or "host"',
    )
    .refine(
      (rule) => !/^mcp(__|$)/.test(rule.tool ?? "") || !(rule.path || rule.host),
      'Leave out "path" and "host": Covey cannot tell what an MCP tool touches',
    )
    .refine(
      (rule) => rule.tool !== "web_search" || !(rule.path || rule.host),
      'Leave out "path" and "host": Covey cannot tell which hosts a search reaches',
    )
    .refine(
      ({ tool, host, path }) => tool !== "bash" || !host || (!path && parseHostPattern(host)),
      'Use a "host" such as "example.com", "*.example.com", "example.com:8443" or "10.0.0.0/8", with no scheme or path',
    )
    .refine(
      ({ tool, host, decision }) => tool !== "bash" || decision === "deny" || canonicalHost(host ?? "") !== LOCALHOST,
      'Name the port of your server, as in "localhost:5432"',
    );

const subagents = () =>
  z.strictObject({
    maxDepth: atLeast(0),
    maxConcurrent: atLeast(1),
    maxAgents: atLeast(0),
    maxTurns: atLeast(1),
    maxMessages: atLeast(0),
    background: z.literal([true, false, "never"]),
  });

export const budget = () =>
  z.strictObject({
    tokens: atLeast(1).nullable(),
    costUsd: z.number("Use a number of US dollars above 0").positive().nullable(),
  });

const insideProject = () =>
  text().refine(
    (pattern) => !pattern.split("/").includes(".."),
    'Use a path from the root of the repository, without ".."',
  );

const worktree = () =>
  z.strictObject({
    root: text().nullable(),
    untracked: z.boolean(),
    include: z.array(insideProject()),
    share: z.array(insideProject()),
    setup: text().nullable(),
    fallback: caseInsensitiveEnum(["shared", "fail"]),
    retentionDays: z.number("Use a number of days").min(0),
  });

const reviewThreshold = () => z.strictObject({ lines: atLeast(0).nullable(), files: atLeast(0).nullable() });

const merge = () =>
  z.strictObject({
    reviewThreshold: reviewThreshold(),
    check: text().nullable().optional(),
    verify: z.boolean(),
    repairs: atLeast(0),
    onConflict: caseInsensitiveEnum(["review", "agent"]),
  });

const enabled = () => caseInsensitiveEnum(["ask", "always", "never"]);

const swarm = () =>
  z.strictObject({
    enabled: enabled(),
    maxMembers: atLeast(2),
    maxMessages: atLeast(0),
    maxTurns: atLeast(1),
    budget: budget().partial(),
  });

const team = () => z.strictObject({ mode: caseInsensitiveEnum(TEAMMATE_MODES), maxMessages: atLeast(0) });

const workflow = () =>
  z.strictObject({
    enabled: enabled(),
    maxAgents: atLeast(1),
    maxConcurrent: atLeast(1),
    budget: budget().partial(),
  });

const SETTINGS = {
  $schema: () => z.string(),
  model: text,
  effort: () => caseInsensitiveEnum(EFFORTS),
  providers: () => z.record(z.string().regex(/^[^/\s]+$/, "Use a provider name without slashes or spaces"), provider()),
  modelAliases: () => z.record(z.string(), text()),
  agents: () => z.record(z.string(), z.strictObject({ model: text() }).partial()),
  subagents: () => subagents().partial(),
  budget: () => budget().partial(),
  tools: () => z.strictObject({ disabled: z.array(text().toLowerCase()) }).partial(),
  permissions: () => z.strictObject({ mode: caseInsensitiveEnum(PERMISSION_MODES), rules: z.array(rule()) }).partial(),
  sandbox: () => caseInsensitiveEnum(SANDBOX_MODES),
  passEnv: () => z.array(z.string().regex(/^[\w*]+$/, 'Use the name of a variable, or a pattern such as "AWS_*"')),
  worktree: () => worktree().partial(),
  merge: () => merge().extend({ reviewThreshold: reviewThreshold().partial() }).partial(),
  theme: () => caseInsensitiveEnum(THEMES),
  notifications: () => z.boolean(),
  keybindings,
  hooks,
  disableAllHooks: () => z.boolean(),
  mcpServers,
  languageServers,
  externalAgents,
  remote: () => remote().partial(),
  extensions: () =>
    z.looseObject({ workflow: workflow().partial(), swarm: swarm().partial(), team: team().partial() }).partial(),
};

type LayerShape = { [Name in keyof typeof SETTINGS]: ReturnType<(typeof SETTINGS)[Name]> };

/** What one settings file may hold. With `names`, all other settings count as unknown. */
export function layerSchema(names = Object.keys(SETTINGS)) {
  const wanted = Object.entries(SETTINGS).filter(([name]) => names.includes(name));
  return z.strictObject(Object.fromEntries(wanted.map(([name, build]) => [name, build()])) as LayerShape).partial();
}

export type SettingsLayer = z.infer<ReturnType<typeof layerSchema>>;
export type ProviderSettings = z.infer<ReturnType<typeof provider>>;
export type Price = z.infer<ReturnType<typeof price>>;
export type { Rule };

export interface Settings extends HostSettings {
  model?: string;
  effort?: Effort;
  providers: Record<string, ProviderSettings>;
  modelAliases: Record<string, string>;
  agents: Record<string, { model?: string }>;
  subagents: z.infer<ReturnType<typeof subagents>>;
  budget: BudgetLimits;
  tools: { disabled: string[] };
  permissions: { mode: PermissionMode; rules: Rule[] };
  sandbox: SandboxMode;
  passEnv: string[];
  worktree: z.infer<ReturnType<typeof worktree>>;
  merge: z.infer<ReturnType<typeof merge>>;
  theme: (typeof THEMES)[number];
  notifications: boolean;
  keybindings: Keybindings;
  disableAllHooks?: boolean;
  languageServers: Record<string, LanguageServerSettings>;
  externalAgents: Record<string, ExternalAgentSettings>;
  remote: RemoteSettings;
}

export const DEFAULT_SETTINGS: Settings = {
  providers: {},
  modelAliases: {},
  agents: {},
  subagents: { maxDepth: 2, maxConcurrent: 4, maxAgents: 200, maxTurns: 200, maxMessages: 20, background: true },
  budget: { tokens: null, costUsd: null },
  tools: { disabled: [] },
  permissions: { mode: "edits", rules: [] },
  sandbox: "auto",
  passEnv: [],
  worktree: {
    root: null,
    untracked: true,
    include: [],
    share: ["**/node_modules"],
    setup: null,
    fallback: "shared",
    retentionDays: 7,
  },
  merge: { reviewThreshold: { lines: null, files: null }, verify: false, repairs: 2, onConflict: "review" },
  theme: "auto",
  notifications: true,
  keybindings: {},
  hooks: {},
  mcpServers: {},
  languageServers: {},
  externalAgents: {},
  remote: DEFAULT_REMOTE,
  extensions: {
    workflow: { enabled: "ask", maxAgents: 30, maxConcurrent: 6, budget: {} },
    swarm: { enabled: "ask", maxMembers: 6, maxMessages: 150, maxTurns: 20, budget: { tokens: 3_000_000 } },
    team: { mode: "in-process", maxMessages: 100 },
  },
};
