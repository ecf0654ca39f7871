// What Covey knows of the agents that need no settings.
import type { AgentProgram } from "../../environment/agent-program.ts";

export interface AgentTraits {
  /** The id of its mode in which it asks before it edits or runs anything. */
  askingMode?: string;
  /** Tells the user how to log in to it. */
  logInAdvice: string;
  /** The `_meta` for opening or loading a session. */
  sessionMeta?(session: { isProjectTrusted: boolean; maxCostUsd: number | null }): Record<string, unknown>;
}

interface KnownAgent extends AgentTraits {
  /** The npm package, at a version that has been tried. Without one, npm picks a very old release on Node 20. */
  npmPackage: string;
  stopsAtCost?: true;
  program: AgentProgram;
}

export const KNOWN_AGENTS: Readonly<Record<string, KnownAgent>> = {
  claude: {
    npmPackage: "@agentclientprotocol/claude-agent-acp@0.117.1",
    askingMode: "default",
    stopsAtCost: true,
    logInAdvice: 'Set ANTHROPIC_API_KEY, or run "claude" and log in with /login.',
    sessionMeta: ({ isProjectTrusted, maxCostUsd }) => ({
      claudeCode: {
        options: {
          ...(!isProjectTrusted && { settingSources: [] }),
          ...(maxCostUsd !== null && { maxBudgetUsd: maxCostUsd }),
        },
      },
    }),
    program: {
      command: ["claude-agent-acp"],
      env: { DISABLE_AUTOUPDATER: "1", CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" },
      ownVariables: [
        ...["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"],
        ...["ANTHROPIC_BASE_URL", "ANTHROPIC_CUSTOM_HEADERS"],
      ],
      hosts: ["api.anthropic.com:443", "console.anthropic.com:443", "platform.claude.com:443", "claude.ai:443"],
      // `sessionMeta` switches them all off.
      projectSettings: [],
      folders: [
        {
          variable: "CLAUDE_CONFIG_DIR",
          usual: "~/.claude",
          shown: ["settings.json", "CLAUDE.md", "rules", "agents", "skills", "commands", "plugins"],
          logIns: [".credentials.json"],
        },
      ],
    },
  },
  codex: {
    npmPackage: "@agentclientprotocol/codex-acp@2.13.0",
    askingMode: "read-only",
    logInAdvice: 'Run "codex login", or set OPENAI_API_KEY.',
    program: {
      command: ["codex-acp"],
      env: {},
      ownVariables: ["OPENAI_API_KEY", "CODEX_API_KEY", "OPENAI_BASE_URL"],
      hosts: ["api.openai.com:443", "auth.openai.com:443", "chatgpt.com:443"],
      startUpHosts: ["github.com"],
      projectSettings: [".codex"],
      folders: [
        {
          variable: "CODEX_HOME",
          usual: "~/.codex",
          shown: ["config.toml", "AGENTS.md", "prompts", "rules"],
          logIns: ["auth.json"],
        },
      ],
    },
  },
  gemini: {
    npmPackage: "@google/gemini-cli@0.72.0",
    askingMode: "default",
    logInAdvice: 'Run "gemini" and sign in, or set GEMINI_API_KEY.',
    program: {
      command: ["gemini", "--acp"],
      env: {},
      ownVariables: ["GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL"],
      hosts: ["generativelanguage", "cloudcode-pa", "aiplatform", "oauth2"].map((name) => `${name}.googleapis.com:443`),
      unneededHosts: ["play.googleapis.com"],
      projectSettings: [".gemini"],
      folders: [
        {
          variable: "GEMINI_CLI_HOME",
          usual: "~",
          inner: ".gemini",
          shown: ["settings.json", ".env", "GEMINI.md", "google_accounts.json", "commands", "skills"],
          logIns: ["oauth_creds.json"],
        },
      ],
    },
  },
  opencode: {
    npmPackage: "opencode-ai@1.19.5",
    logInAdvice: 'Run "opencode auth login".',
    program: {
      command: ["opencode", "acp"],
      env: {
        OPENCODE_PERMISSION: JSON.stringify({ edit: "ask", bash: "ask", webfetch: "ask" }),
        OPENCODE_DISABLE_AUTOUPDATE: "1",
      },
      envIfUntrusted: { OPENCODE_DISABLE_PROJECT_CONFIG: "1" },
      ownVariables: ["OPENCODE_API_KEY", "OPENCODE_CONFIG_CONTENT"],
      hosts: ["opencode.ai:443", "*.opencode.ai:443", "models.dev:443"],
      projectSettings: [".opencode", "opencode.json", "opencode.jsonc"],
      folders: [
        // Its log-in file can name a server to take settings from, so it may not write even that.
        { variable: "XDG_DATA_HOME", usual: "~/.local/share", inner: "opencode", shown: ["auth.json"], logIns: [] },
        {
          variable: "XDG_CONFIG_HOME",
          usual: "~/.config",
          inner: "opencode",
          shown: ["opencode.json", "opencode.jsonc", "AGENTS.md", "agents", "commands", "skills", "plugins"],
          logIns: [],
        },
      ],
    },
  },
};
