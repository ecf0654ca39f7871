import { coversTool } from "../base/tool-pattern.ts";
import type { Rule } from "../settings/rule.ts";
import { CommandJudge } from "./command-judge.ts";
import { inputCrossesFence, toolCrossesFence } from "./fence.ts";
import type { GuardContext, ReadGuard } from "./files/read-guard.ts";
import { scanToolInput } from "./files/tool-input.ts";
import { WriteGuard } from "./files/write-guard.ts";
import { PathJudge } from "./path-judge.ts";
import type { RuleScope } from "./rules/path-rules.ts";
import { leavesScope } from "./scope/leaves-scope.ts";
import {
  type Access,
  type Actor,
  ask,
  deny,
  isAllowRule,
  objectionOf,
  strictest,
  USE_AUTO_MODE,
  type Verdict,
} from "./verdict.ts";

/** What a verdict depends on, besides the agent and the call. */
export interface PolicyContext extends GuardContext {
  rules: readonly Rule[];
}

/**
 * Decides whether one agent's tool calls are allowed, denied or need approval, from its mode and the rules. The judge
 * never asks the user and remembers no answers: `Policy` does both.
 */
export class Judge {
  readonly #paths: PathJudge;
  readonly #commands: CommandJudge;
  #searchGuard: ReadGuard | undefined;
  #writeGuard: WriteGuard | undefined;

  constructor(
    private readonly actor: Actor,
    private readonly context: PolicyContext,
  ) {
    this.#paths = new PathJudge(actor, context.rules, context);
    this.#commands = new CommandJudge(actor, context.rules, context, this.#paths);
  }

  call(tool: string, access: Access | undefined, input?: unknown): Verdict {
    const wholeToolRules = this.context.rules.filter(
      (rule) => rule.tool && coversTool(rule.tool, tool) && !rule.command && !rule.path && !rule.host && !rule.name,
    );
    const isAllowed = wholeToolRules.some(isAllowRule);
    // The guards come first, so that the reason reported is one that a change of mode would not remove.
    const guardVerdict = this.#checkGuards(tool, access, input);
    return strictest([guardVerdict, ...wholeToolRules.map(objectionOf), this.#checkAccess(tool, access, isAllowed)]);
  }

  /**
   * Whether a search may show the file. A credential is shown only if the `searched` folder is itself a credential
   * location, because the user has then approved the search.
   */
  mayRead(path: string, searched?: string): boolean {
    // The guard caches what it finds on disk, so it is shared only until the next microtask.
    if (!this.#searchGuard) queueMicrotask(() => (this.#searchGuard = undefined));
    this.#searchGuard ??= this.#paths.newReadGuard();
    const guard = this.#searchGuard;
    const location = guard.links.locationOf(this.actor.cwd, path);
    if (guard.protectedAt(location) && !(searched && guard.protectedAt(guard.links.locationOf("/", searched))))
      return false;
    return !this.#paths.rules.restricts("read") || this.#paths.read(location) === null;
  }

  /** Whether a rule denies some commands, or asks about them. */
  get restrictsCommands(): boolean {
    return this.context.rules.some((rule) => rule.command && !isAllowRule(rule));
  }

  /** The paths of the existing credential files that the agent may not read. */
  credentialFiles(): string[] {
    return this.#paths.newReadGuard().protectedFiles();
  }

  /** The files and folders that a sandboxed command must not see. */
  hiddenPaths(): string[] {
    return this.#paths.newReadGuard().protectedLocations();
  }

  /** Where the path rules for reading or writing can match. */
  ruleScopes(action: "read" | "write"): RuleScope[] {
    return this.#paths.rules.scopesFor(action);
  }

  /** Whether a write there would be allowed if the path lay in the working directory. */
  isUnprotected(path: string): boolean {
    const location = this.#paths.locationOf(this.actor.cwd, path);
    this.#writeGuard ??= new WriteGuard(this.actor, this.context, this.#paths.newReadGuard());
    return !this.#paths.write(location, true) && !this.#writeGuard.file(location);
  }

  /** Guards credentials, and files that other programs run automatically. `CommandJudge` does so for a command. */
  #checkGuards(tool: string, access: Access | undefined, input: unknown): Verdict {
    const readGuard = this.#paths.newReadGuard();
    const writeGuard = new WriteGuard(this.actor, this.context, readGuard);
    // An extension's tool does not say where it writes, so its access is a write to ".".
    if (!access || access.kind === "effect" || (access.kind === "write" && access.path === ".")) {
      const named = scanToolInput(input, this.actor.cwd, this.context);
      const name = tool.replace(/^mcp__.*?__/, "");
      return strictest([access ? writeGuard.input(name, named) : null, readGuard.input(name, named)]);
    }
    if (access.kind !== "read" && access.kind !== "write") return null;
    return (access.kind === "read" ? readGuard : writeGuard).file(this.#paths.locationOf(this.actor.cwd, access.path));
  }

  #checkAccess(tool: string, access: Access | undefined, isAllowed: boolean): Verdict {
    if (!access) return null;
    if (access.kind === "command") return this.#checkCommand(access, isAllowed);
    if (access.kind === "fetch") return this.#checkFetch(tool, access.host, isAllowed);
    if (access.kind === "search") return this.#askUnlessAllowed(tool, isAllowed, "searching the web needs approval");
    if (access.kind === "effect")
      return (
        this.#paths.denyIfReadOnly() ??
        toolCrossesFence(this.actor, tool, access) ??
        this.#askUnlessAllowed(tool, isAllowed, `${tool} is not marked as read-only`)
      );
    if (access.kind === "program")
      return this.#askUnlessAllowed(
        tool,
        isAllowed,
        `${access.program} may run code of this project, which is not trusted ("covey trust")`,
      );
    if (access.kind === "read" && !this.#paths.rules.restricts("read")) return null;
    const location = this.#paths.locationOf(this.actor.cwd, access.path);
    if (access.kind === "write" && access.inputs)
      return strictest([
        inputCrossesFence(this.actor, access.inputs, this.context.userHome),
        this.#paths.write(location, isAllowed),
      ]);
    if (access.kind === "read") return this.#paths.read(location);
    const scopeVerdict = access.path === "." ? null : leavesScope(this.actor, location.physical);
    return strictest([this.#paths.write(location, isAllowed), scopeVerdict]);
  }

  #checkCommand({ command, unconfined }: Extract<Access, { kind: "command" }>, isAllowed: boolean): Verdict {
    const { mode, readOnly } = this.actor;
    const judgeOutside = (actor: Actor) => {
      const outside = { ...actor, isSandboxed: false, isPrivatePath: undefined };
      return new Judge(outside, this.context).#commands.commandLine(command, isAllowed);
    };
    if (unconfined && (readOnly || mode === "plan"))
      return deny(
        `${readOnly ? "your role" : "plan mode"} is read-only, so no command may leave the sandbox`,
        'Run it without "unconfined"',
      );
    if (unconfined && mode !== "auto") {
      // The user is asked in any case, so only the objections that no mode lifts are worth adding.
      const other = judgeOutside({ ...this.actor, mode: "auto" });
      if (other?.decision === "deny") return other;
      const reason = [other?.reason ?? [], 'the command is marked "unconfined"'].flat().join(", and ");
      return { ...ask(reason, other?.remedy ?? USE_AUTO_MODE), leavesSandbox: true };
    }
    const verdict = this.#commands.commandLine(command, isAllowed);
    // Some commands, such as those of plan mode, are allowed only because the sandbox holds them.
    return verdict?.leavesSandbox ? strictest([verdict, judgeOutside(this.actor)]) : verdict;
  }

  #askUnlessAllowed(tool: string, isAllowed: boolean, reason: string): Verdict {
    if (isAllowed || this.actor.mode === "auto") return null;
    return ask(reason, `${USE_AUTO_MODE}, as would the rule ${JSON.stringify({ tool, decision: "allow" })}`);
  }

  #checkFetch(tool: string, host: string, isAllowed: boolean): Verdict {
    const covers = (pattern: string) => (pattern.startsWith("*.") ? host.endsWith(pattern.slice(1)) : host === pattern);
    const rules = this.context.rules.filter((rule) => rule.tool === tool && rule.host && covers(rule.host));
    const needsNoApproval = this.actor.mode === "auto" || isAllowed || rules.some(isAllowRule);
    const remedy = `${USE_AUTO_MODE}, as would the rule ${JSON.stringify({ tool, host, decision: "allow" })}`;
    return strictest([
      ...rules.map(objectionOf),
      needsNoApproval ? null : ask(`fetching from ${host} needs approval`, remedy),
    ]);
  }
}
