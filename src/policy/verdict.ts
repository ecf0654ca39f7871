import type { PermissionMode } from "../contract/enums.ts";
import { citeRule, type Rule } from "../settings/rule.ts";
import type { FileScope } from "../store/agent-spec.ts";
import type { Invocation } from "./shell/invocation.ts";

/** What a tool call touches. Paths are as the model wrote them. */
export type Access =
  | { kind: "read"; path: string }
  /** `inputs` is the whole input of an extension's tool, which does not say which parts are paths that it writes to. */
  | { kind: "write"; path: string; inputs?: unknown }
  /** `unconfined` asks to run it outside the sandbox. */
  | { kind: "command"; command: string; unconfined?: boolean }
  | { kind: "fetch"; host: string }
  /** A query leaves the machine, and the searching model may open a URL in it, so no host can be named. */
  | { kind: "search" }
  /** A tool of another program, such as an MCP server, whose effects Covey cannot see. */
  | { kind: "effect"; tool: string; changesFiles: boolean }
  /** A program that only reads but may run the project's code to do so, such as a language server. */
  | { kind: "program"; program: string };

/** The authority of one agent. */
export interface Actor {
  id: string;
  title: string;
  cwd: string;
  mode: PermissionMode;
  /** The agent's role, or an ancestor's, may not write. */
  readOnly: boolean;
  /** Folders that the agent may write to although they lie in a protected folder: its worktree, its team's memory. */
  ownFolders: readonly string[];
  /** Rules that hold for this agent alone, besides those of the settings. */
  ownRules?: readonly Rule[];
  /** Set if the agent works in a worktree. */
  fence?: Fence;
  /** Set if a task limits the files that the agent may change. `freeFolders` are its own, and not the project's. */
  scope?: { files: readonly FileScope[]; freeFolders: readonly string[] };
  /** The command being judged would run in the sandbox. */
  isSandboxed?: boolean;
  /** Whether the sandbox has a private file in the place of this physical path, as it has for most of /tmp. */
  isPrivatePath?(path: string): boolean;
  /** What the sandboxed command may destroy that no checkpoint could restore. */
  losses?: readonly Loss[];
  /** Why no sandbox stops this read-only role's commands from writing, if none does. Worded to follow "as". */
  whyUnconfined?: string;
  /** Why a read-only git command in the line being judged could run other programs, if it could. Worded as a clause. */
  whyGitMayRunPrograms?: string;
}

export interface Loss {
  /** The part of the command line that causes it. */
  command: Invocation;
  /** Worded to follow "may", such as "delete a stash". */
  what: string;
}

/** An isolated agent's worktree, and the places around it that the agent may not write to. */
export interface Fence {
  /** The top folder of the agent's worktree. */
  root: string;
  /** The top folder of the user's checkout. */
  checkout: string;
  /** The folders that contain the other agents' worktrees, including the parent agent's. */
  worktreeParentFolders: readonly string[];
  /** The git folder that the checkout and all the worktrees share. */
  repository: string;
  /** The worktree is that of the session's own branch, so no merge reviews its changes. */
  isSessionBranch?: boolean;
}

export interface Objection {
  decision: "ask" | "deny";
  reason: string;
  /** What the user or the model could do so that the call is allowed without asking. */
  remedy?: string;
  /** The command cannot work in the sandbox, or asks to leave it, so an approval lets it run outside. */
  leavesSandbox?: boolean;
  /** The call would reach a credential, or show a secret in a form that cannot be hidden. */
  reachesSecrets?: boolean;
  /** The ask rules on paths that the call names. The sandbox does not enforce them once the call is approved. */
  pathRules?: readonly Rule[];
}

/** `null` allows the call. */
export type Verdict = Objection | null;

export const ONLY_A_PERSON = "No flag allows this: the user must do it or approve it";
export const USE_AUTO_MODE = "--permission-mode auto would allow it";

export const ask = (reason: string, remedy: string): Objection => ({ decision: "ask", reason, remedy });
export const askAboutSecrets = (reason: string, remedy: string): Objection => ({
  ...ask(reason, remedy),
  reachesSecrets: true,
});
export const deny = (reason: string, remedy?: string): Objection => ({ decision: "deny", reason, remedy });

/** Deny beats ask beats allow. Among equals the first is reported, unless a later one would lift the sandbox. */
export function strictest(verdicts: readonly Verdict[]): Verdict {
  const objections = verdicts.filter((verdict) => verdict !== null);
  const denial = objections.find(({ decision }) => decision === "deny");
  const reported = denial ?? objections.find(({ leavesSandbox }) => leavesSandbox) ?? objections[0] ?? null;
  const pathRules = [...new Set(objections.flatMap(({ pathRules = [] }) => pathRules))];
  const reachesSecrets = objections.some((objection) => objection.reachesSecrets);
  if (!reported || denial) return reported;
  return { ...reported, ...(pathRules.length > 0 && { pathRules }), ...(reachesSecrets && { reachesSecrets }) };
}

export const isAllowRule = (rule: Rule) => rule.decision === "allow";

/** The verdict of a rule that matches the call. */
export function objectionOf(rule: Rule): Verdict {
  const reason = `the rule ${citeRule(rule)} applies`;
  if (rule.decision !== "ask") return rule.decision === "deny" ? deny(reason) : null;
  const objection = ask(reason, "No flag overrides a rule: it must be removed from the settings");
  return rule.path ? { ...objection, pathRules: [rule] } : objection;
}
