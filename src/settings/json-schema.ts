import * as z from "zod";
import { dig, isObject } from "../base/json.ts";
import { DEFAULT_SETTINGS, layerSchema } from "./schema.ts";

const DESCRIPTIONS = {
  model: "The main agent's model, as provider/model",
  effort: "How hard the model reasons",
  providers: "Your own model servers, by name",
  modelAliases: "Short names for models",
  agents: "By role, the model for its children",
  subagents: "Limits on the tree of agents",
  "subagents.background":
    'false: the main agent waits for its children unless it asks not to. "never": every agent waits',
  budget: "A hard limit for a session. null is none",
  "tools.disabled": "Tools that no agent gets",
  "permissions.mode": "What may run unasked",
  "permissions.rules": "Allow, ask for or deny a command or a tool",
  sandbox: "Whether the commands of read-only and isolated agents are confined",
  worktree: "How isolated agents' git worktrees are made",
  "worktree.include": "Ignored files to copy in, such as .env",
  "worktree.share": "Folders to clone or copy in",
  "worktree.setup": "A command that runs first in each",
  merge: "How their work is merged",
  "merge.check": "A command that must pass on the merged result. Unset: the project's own tests. null: no check",
  "merge.verify": "Whether every task's tests are tested, and a verifier reads its change, before it is merged",
  hooks: "Your commands, by the event at which they run",
  disableAllHooks: "Whether no hook runs",
  mcpServers: "MCP servers, by name",
  languageServers: "Language servers for code_intel, by name",
  externalAgents: "Other programs that can be children, as the model acp/<name>",
  remote: "The Temporal server and the git remote through which children run on other machines",
  extensions: "Settings of workflows, teams, swarms and other extensions",
  theme: "The terminal's colours",
  keybindings: "Keys, by action",
};

/** The JSON Schema of a settings file, with defaults and descriptions, for editors. */
export function settingsSchema(): object {
  const schema = z.toJSONSchema(layerSchema(), { io: "input", target: "draft-7" });
  addDefaults(schema, DEFAULT_SETTINGS);
  for (const [key, description] of Object.entries(DESCRIPTIONS))
    Object.assign(dig(schema, ...key.split(".").flatMap((part) => ["properties", part])) as object, { description });
  return { title: "Covey's settings", allowComments: true, allowTrailingCommas: true, ...schema };
}

function addDefaults(schema: unknown, value: unknown): void {
  if (!isObject(schema)) return;
  if (!isObject(value)) schema.default = value;
  else for (const [key, inner] of Object.entries(value)) addDefaults(dig(schema, "properties", key), inner);
}
