import type { KeyedMutex } from "../base/async.ts";
import { isObject } from "../base/json.ts";
import type { PermissionMode } from "../contract/enums.ts";
import type { HostRule } from "../contract/sessions.ts";
import type { Rule } from "../settings/rule.ts";
import { Judge, type PolicyContext } from "./judge.ts";
import { prefixesToAllow } from "./rules/command-prefixes.ts";
import { rulesForInput } from "./rules/named-rules.ts";
import {
  type Access,
  type Actor,
  isAllowRule,
  type Objection,
  objectionOf,
  strictest,
  type Verdict,
} from "./verdict.ts";

/** The text that a call would replace in a file, and what it would put there. */
export interface Replacement {
  before: string;
  after: string;
}

export interface Call {
  id: string;
  tool: string;
  input: unknown;
  access: Access | undefined;
  /** The change to show in the approval dialog. Called only if the user is asked. */
  preview(): Replacement | undefined;
  /** An external agent makes the call inside its own sandbox, and no approval lets it leave that. */
  staysConfined?: boolean;
}

/** A command that no tool call has brought is judged as a call of `bash`. */
export const commandCall = (id: string, command: string): Call => ({
  id,
  tool: "bash",
  input: { command },
  access: { kind: "command", command },
  preview: () => undefined,
});

export interface ApprovalRequest extends Omit<Call, "preview"> {
  agent: { id: string; title: string };
  replacement: Replacement | undefined;
  reason: string;
  /** The agent's directory, unless that is a worktree of its own. Requests from different ones are not alike. */
  sharedCwd?: string;
  /** Set if a running command wants to connect there. The answer "save" then adds `rule` to the user's settings. */
  host?: string;
  rule?: HostRule;
  leavesSandbox?: boolean;
  reachesSecrets?: true;
  /** Set if allow rules for these command prefixes would let the call run. The answers "session" and "save" add them. */
  prefixes?: string[];
  /** Set if an allow rule for the whole tool would let the call run. The answers "session" and "save" add it. */
  offersToolRule?: true;
}

/** "always" is "don't ask again" for this very call. An object refuses the call, with the user's words for the agent. */
export type ApprovalAnswer = "once" | "always" | "session" | "save" | "deny" | { deny: string };

/** Asks the user. The signal aborts when the asking agent stops, or when another answer has allowed the call. */
export type Approver = (request: ApprovalRequest, signal: AbortSignal) => Promise<ApprovalAnswer>;

interface PolicyServices {
  /** One agent's identical requests are made one at a time. A program gets all requests so. */
  dialogs: { queue: Pick<KeyedMutex, "run">; approve?: Approver };
  /** Records a rule that the user has chosen, and with `isSaved` writes it to their settings. */
  keepRule(rule: Rule, isSaved: boolean): void;
  holdsSecret(text: string): boolean;
}

/** Shows that the policy has allowed a call. */
export interface Permit {
  /** The mode in which a command was judged as sandboxed. It stays confined so, even if the mode is loosened. */
  sandboxedIn?: PermissionMode;
  /** The user approved it, now or by an earlier "don't ask again". Otherwise it runs unasked. */
  isApprovedByUser: boolean;
  /** The approval came from another machine, so it does not give a command this one's secret variables. */
  withholdsSecrets?: boolean;
  /** The user approved a command that cannot work in the sandbox, so it runs outside. */
  leavesSandbox?: boolean;
  /** The ask rules on paths that the user's approval answers. */
  approvedRules?: readonly Rule[];
}

/** `refusal` says why the call may not run, in words for the model. */
export type Decision = Permit | { refusal: string };

export interface Asker {
  actor: Actor;
  signal: AbortSignal;
  /** Frees the agent's concurrency slot until the user answers. */
  whileWaiting<T>(answer: Promise<T>): Promise<T>;
}

/** A session's permissions: the judge's verdicts, and the user's answers where a verdict is to ask. No model is ever asked. */
export class Policy {
  /** What the user has approved for the rest of the session, for every agent, and is not asked about again. */
  readonly #standingApprovals = new Set<string>();
  /** For each open request, a function that withdraws it if the call has been allowed since. */
  readonly #rechecks = new Set<() => void>();

  constructor(
    private context: PolicyContext,
    private readonly services: PolicyServices,
  ) {}

  /** The judge ignores `approvedRules`. */
  judge(actor: Actor, approvedRules?: readonly Rule[]): Judge {
    const context = actor.ownRules?.length ? { ...this.context, rules: this.#rulesFor(actor) } : this.context;
    if (!approvedRules) return new Judge(actor, context);
    return new Judge(actor, { ...context, rules: context.rules.filter((rule) => !approvedRules.includes(rule)) });
  }

  #rulesFor({ ownRules = [] }: Actor): Rule[] {
    return [...this.context.rules, ...ownRules];
  }

  /** With `reasonsToAsk`, such as a hook's, the user is asked even about a call that the rules allow. */
  async decide(
    { actor, signal, whileWaiting }: Asker,
    { preview, staysConfined, ...call }: Call,
    reasonsToAsk: readonly string[] = [],
  ): Promise<Decision> {
    const { tool, access } = call;
    const byName = rulesForInput(this.#rulesFor(actor), tool, call.input).map(objectionOf);
    const verdictWith = (prefixes: readonly string[]) => {
      const ownRules = [...(actor.ownRules ?? []), ...prefixes.map(allowRuleFor)];
      const judge = this.judge(prefixes.length > 0 ? { ...actor, ownRules } : actor);
      return strictest([judge.call(tool, access, call.input), ...byName]);
    };
    const verdict = verdictWith([]);
    if (verdict?.decision === "deny") return { refusal: explain(verdict, "") };
    const reason = [verdict?.reason ?? [], reasonsToAsk].flat().join(", and ");
    const objection: Verdict = reasonsToAsk.length > 0 ? { decision: "ask", reason } : verdict;
    if (!objection) return { isApprovedByUser: false };
    const { approve, queue } = this.services.dialogs;
    if (!approve) return { refusal: explain(objection, ", and nobody is here to approve it") };

    // In ask mode the user vouches for each command, so it runs as it would in their own shell.
    const leavesSandbox =
      !staysConfined && Boolean(verdict?.leavesSandbox || (actor.isSandboxed && actor.mode === "ask"));
    const shownReason = leavesSandbox ? `${reason}. If you approve, it will run outside the sandbox` : reason;
    // The key includes the reason, so that the user is asked again if an approved path has since become a link to a
    // protected one, or if a command that was approved for the sandbox would now leave it.
    const approvalKey = JSON.stringify([access && !isWholeDirectory(access) ? access : tool, shownReason]);
    const approved: Permit = { isApprovedByUser: true, leavesSandbox, approvedRules: verdict?.pathRules };
    const wouldRun = (prefixes: readonly string[]) => reasonsToAsk.length === 0 && !verdictWith(prefixes);
    const judgedIn = this.context;
    const permitByNow = (): Permit | undefined => {
      if (this.#standingApprovals.has(approvalKey)) return approved;
      return this.context !== judgedIn && wouldRun([]) ? { isApprovedByUser: false } : undefined;
    };
    const askUser = async (): Promise<Decision> => {
      const earlier = permitByNow();
      if (earlier) return earlier;
      const prefixes = this.#prefixesToOffer(actor, access, wouldRun);
      const offersToolRule = reasonsToAsk.length === 0 && this.#mayOfferToolRule(actor, call);
      const agent = { id: actor.id, title: actor.title };
      const request = { ...call, agent, replacement: preview(), reason: shownReason, leavesSandbox };
      const isIsolated = actor.fence && !actor.fence.isSessionBranch;
      const answer = await this.#askUntilAllowed(
        approve,
        {
          ...request,
          ...(verdict?.reachesSecrets && { reachesSecrets: true }),
          ...(prefixes && { prefixes }),
          ...(offersToolRule && { offersToolRule }),
          ...(!isIsolated && { sharedCwd: actor.cwd }),
        },
        signal,
        permitByNow,
      );
      if (answer === "always" || (answer === "once" && (access?.kind === "fetch" || access?.kind === "program")))
        this.#standingApprovals.add(approvalKey);
      else if (prefixes && (answer === "session" || answer === "save"))
        this.#addCommandRules(prefixes, answer === "save");
      else if (offersToolRule && (answer === "session" || answer === "save"))
        this.#addToolRule(tool, answer === "save");
      else if (answer !== "once") return (answer === "withdrawn" && permitByNow()) || { refusal: declined(answer) };
      for (const recheck of this.#rechecks) recheck();
      return approved;
    };
    return permitByNow() ?? whileWaiting(queue.run(signal, askUser, actor.id + approvalKey));
  }

  async #askUntilAllowed(
    approve: Approver,
    request: ApprovalRequest,
    signal: AbortSignal,
    permitByNow: () => Permit | undefined,
  ): Promise<ApprovalAnswer | "withdrawn"> {
    const allowed = new AbortController();
    const recheck = () => permitByNow() && allowed.abort();
    this.#rechecks.add(recheck);
    try {
      const answer = await approve(request, AbortSignal.any([signal, allowed.signal]));
      return answer === "deny" && allowed.signal.aborted ? "withdrawn" : answer;
    } finally {
      this.#rechecks.delete(recheck);
    }
  }

  #prefixesToOffer(
    { losses = [] }: Actor,
    access: Access | undefined,
    wouldRun: (prefixes: readonly string[]) => boolean,
  ): string[] | undefined {
    // No rule that is offered lifts the question about a loss.
    if (access?.kind !== "command" || losses.length > 0) return undefined;
    const prefixes = prefixesToAllow(access.command, wouldRun);
    return prefixes.length > 0 && !prefixes.some(this.services.holdsSecret) ? prefixes : undefined;
  }

  /** A search has nothing narrower that a rule could name. An ask rule would outrank the new one. */
  #mayOfferToolRule(actor: Actor, { tool, access, input }: Omit<Call, "preview">): boolean {
    const ownRules: Rule[] = [...(actor.ownRules ?? []), { tool, decision: "allow" }];
    return access?.kind === "search" && !this.judge({ ...actor, ownRules }).call(tool, access, input);
  }

  #addToolRule(tool: string, isSaved: boolean): void {
    if (this.context.rules.some((rule) => isAllowRule(rule) && rule.tool === tool)) return;
    this.#addRules([{ tool, decision: "allow" }], isSaved);
  }

  #addCommandRules(prefixes: readonly string[], isSaved: boolean): void {
    // Like requests are answered together, and each of them brings the same prefixes.
    const isNew = (prefix: string) =>
      !this.context.rules.some((rule) => isAllowRule(rule) && !rule.isPattern && rule.command === prefix);
    this.#addRules(prefixes.filter(isNew).map(allowRuleFor), isSaved);
  }

  #addRules(rules: readonly Rule[], isSaved: boolean): void {
    this.context = { ...this.context, rules: [...this.context.rules, ...rules] };
    for (const rule of rules) this.services.keepRule(rule, isSaved);
  }
}

const allowRuleFor = (command: string): Rule => ({ command, decision: "allow" });

/** The user's words, if their refusal has any. A program's callback may resolve with anything. */
export const noteIn = (answer: unknown): string | undefined =>
  isObject(answer) && typeof answer.deny === "string" ? answer.deny : undefined;

/** Comes before the user's own words in a refusal. */
export const USER_SAYS = "the user declined this call, and says:";

function declined(answer: unknown): string {
  const note = noteIn(answer);
  return note ? `Refused: ${USER_SAYS} ${note}` : "Refused: the user declined this call. Do not try it another way.";
}

export const explain = ({ reason, remedy }: Objection, detail: string): string =>
  `Refused: ${reason}${detail}. ${remedy ? `${remedy}. ` : ""}Do not work around a refusal: do what you can, and say what was refused.`;

/**
 * Extensions' tools all declare a write to ".". Their approvals are keyed by tool, so that approving one does not
 * approve the others.
 */
const isWholeDirectory = (access: Access) => access.kind === "write" && access.path === ".";
