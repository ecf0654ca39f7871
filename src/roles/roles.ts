import { search } from "../base/listing.ts";
import type { Effort, Isolation, PermissionMode } from "../contract/enums.ts";
import coder from "./built-in/coder.md";
import explorer from "./built-in/explorer.md";
import judge from "./built-in/judge.md";
import reviewer from "./built-in/reviewer.md";
import verifier from "./built-in/verifier.md";

export interface Role {
  name: string;
  description: string;
  instructions: string;
  /** The file's path, or "built-in". */
  source: string;
  /** `null` means every tool that the session has. */
  tools: readonly string[] | null;
  disallowedTools: readonly string[];
  /** The agent and all its descendants are refused every write. */
  readOnly: boolean;
  /** The model's name as written in the role's file, not yet resolved. */
  model?: string;
  /** Further choices, best first, for when the provider does not have `model`. */
  otherModels?: readonly string[];
  effort?: Effort;
  maxTurns?: number;
  mode?: PermissionMode;
  isolation?: Isolation;
  /** The names of the skills whose text is appended to the instructions. */
  skills?: readonly string[];
  /** Describes the parts of the role's file that were ignored. */
  warnings: readonly string[];
}

export interface RoleSources {
  /** Covey's user directory. */
  home: string;
  userHome: string;
  /** For the variables that move other agents' user directories. */
  env?: Record<string, string | undefined>;
  isCredential?(path: string): boolean;
  projectRoot: string;
  /** The id of the session that the roles are for, if any. */
  session?: string;
  trusted: boolean;
}

const MAX_SUGGESTED = 15;

const builtIn = (name: string, description: string, instructions: string, rest?: Partial<Role>): Role => ({
  name,
  description,
  instructions,
  source: "built-in",
  tools: null,
  disallowedTools: [],
  readOnly: false,
  warnings: [],
  ...rest,
});

const RESEARCHER = {
  tools: [
    "read",
    "bash",
    "job",
    "grep",
    "glob",
    "web_fetch",
    "web_search",
    "code_intel",
    "skill",
    "mcp",
    "ask",
    "agent",
    "agent_stop",
    "send_message",
  ],
  readOnly: true,
};

/** For the roles that Covey starts by itself, which neither delegate nor talk to the agent that they assess. */
const INSPECTOR = { tools: ["read", "bash", "job", "grep", "glob", "code_intel"], readOnly: true };

/** The role of a task that names none. */
export const GENERAL_PURPOSE = "general-purpose";

export const BUILT_IN_ROLES: readonly Role[] = [
  builtIn(GENERAL_PURPOSE, "any task, with your tools (the default)", ""),
  builtIn("explorer", "read-only research", explorer, RESEARCHER),
  builtIn("coder", "implements a specified change", coder),
  builtIn("reviewer", "read-only, looks for correctness problems", reviewer, RESEARCHER),
  builtIn("verifier", "accepts a task's change or sends it back", verifier, INSPECTOR),
  builtIn("judge", "picks the best of a task's attempts", judge, INSPECTOR),
];

/** Normalises a role's or skill's name: "Code Reviewer", "code_reviewer" and "code-reviewer" are the same. */
export const normalizeName = (name: string): string =>
  name
    .trim()
    .toLowerCase()
    .replace(/[\s_-]+/g, "-");

export const roleNamed = (roles: readonly Role[], name: string): Role | undefined =>
  roles.find((role) => normalizeName(role.name) === normalizeName(name));

export function findRole(roles: readonly Role[], name: string): Role {
  const role = roleNamed(roles, name);
  if (role) return role;
  const isShort = roles.length <= MAX_SUGGESTED;
  const listed = isShort ? roles : [...new Set([...search(roles, name), ...roles])].slice(0, MAX_SUGGESTED);
  const names = listed.map((known) => known.name).join(", ");
  throw new Error(`No role is named "${name}". ${isShort ? "Known roles" : `Nearest of ${roles.length}`}: ${names}.`);
}
