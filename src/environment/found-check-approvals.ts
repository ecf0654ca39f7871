import { Mutex } from "../base/async.ts";
import { messageOf } from "../base/errors.ts";
import { RefusalError } from "../base/refusal.ts";
import type { PermissionMode } from "../contract/enums.ts";
import { commandCall, type Policy } from "../policy/policy.ts";
import type { Actor } from "../policy/verdict.ts";
import type { Refusals } from "./refusals.ts";
import type { CommandGuards } from "./sandbox/command-guards.ts";

export interface ApprovalServices {
  guards: CommandGuards;
  policy: Policy;
  refusals: Refusals;
  /** The user has typed the subcommand that runs the command, which counts as approval. */
  isSubcommand?: boolean;
  mode(): PermissionMode;
  newId(): string;
}

/**
 * Judges a check that Covey found. The user did not write it, so it is judged as an agent's command is. But they are
 * asked only once, and their answer holds for all merges of the session.
 */
export class FoundCheckApprovals {
  /** By command: why it was refused, or `null` if the user approved it. */
  readonly #answers = new Map<string, string | null>();
  readonly #mutex = new Mutex();

  constructor(private readonly services: ApprovalServices) {}

  /** Throws a `RefusalError`, whose message is a clause for the user, if the command may not run. */
  async authorize(command: string, actor: Actor, signal: AbortSignal): Promise<void> {
    const refusal = await this.#mutex.run(signal, async () =>
      this.#answers.has(command) ? this.#answers.get(command) : this.#decide(command, actor, signal),
    );
    if (refusal) throw new RefusalError(refusal);
  }

  async #decide(command: string, confined: Actor, signal: AbortSignal): Promise<string | null> {
    const { guards, policy, isSubcommand, newId } = this.services;
    const owner = { actor: confined, judge: policy.judge(confined), worktrees: [] };
    const missingSandbox = await guards.requireSandboxFor(owner).then(() => null, messageOf);
    if (missingSandbox) return this.#refuse(command, confined, missingSandbox);

    const actor = await this.#asJudged(command, confined);
    const call = commandCall(newId(), command);
    if (isSubcommand && policy.judge(actor).call(call.tool, call.access, call.input)?.decision !== "deny") return null;
    const decision = await policy.decide({ actor, signal, whileWaiting: (answer) => answer }, call);
    // A request that ends because its merge was stopped is no answer.
    signal.throwIfAborted();
    if ("refusal" in decision) return this.#refuse(command, actor, decision.refusal);
    if (decision.isApprovedByUser) this.#answers.set(command, null);
    return null;
  }

  async #asJudged(command: string, actor: Actor): Promise<Actor> {
    const title = "The check of every merge";
    // An approval in ask mode lets a command that is marked as sandboxed leave the sandbox. The check stays inside.
    if (this.services.mode() === "ask") return { ...actor, title, mode: "ask" };
    return { ...actor, title, ...(await this.services.guards.describeFor(actor, command, () => [])) };
  }

  #refuse(command: string, { id }: Actor, refusal: string): string {
    this.services.refusals.add({ agent: id, tool: "bash", reason: refusal });
    const clause = refusal.replace(/^Refused: /, "").replace(/\.( (Do not|None of your) .*)?$/s, "");
    this.#answers.set(command, clause);
    return clause;
  }
}
