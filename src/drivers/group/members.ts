import { describeStrays } from "../../agent/mail.ts";
import { describeWorktree } from "../../agent/worktree-messages.ts";
import { checkLimit, LIMITS } from "../../base/limits.ts";
import { describeProof } from "../../contract/describe-proof.ts";
import type { Member, Members, News } from "../../contract/members.ts";
import { isGroup } from "../../store/agent-spec.ts";
import { type AgentRecord, isIsolated, isRunning } from "../../store/agents.ts";
import type { Mail, WorktreeSummary } from "../../store/inbox.ts";
import type { Store } from "../../store/store.ts";
import { statusOf } from "../../tree/agent-info.ts";
import type { Tree } from "../../tree/tree.ts";

/** Lets an extension list, message and dismiss a group's members. The lead is the agent that started the group. */
export class GroupMembers implements Members {
  readonly #group: AgentRecord;
  readonly #lead: string;

  constructor(
    group: string,
    private readonly store: Store,
    private readonly tree: Tree,
  ) {
    this.#group = store.agents.get(group);
    if (!isGroup(this.#group.spec) || !this.#group.parent) throw new Error(`${group} is not a group.`);
    this.#lead = this.#group.parent;
  }

  list(): Member[] {
    return this.store.agents.childrenOf(this.#group.id).map((agent) => this.#describe(agent));
  }

  find(id: string): Member | undefined {
    const agent = this.store.agents.has(id) ? this.store.agents.get(id) : undefined;
    return agent?.parent === this.#group.id ? this.#describe(agent) : undefined;
  }

  idle(): string[] {
    return this.store.agents.idleChildrenOf(this.#group.id).filter((id) => !this.tree.isBusy(id));
  }

  post({ from, to, text, isTask }: Parameters<Members["post"]>[0]): boolean {
    // Mail to the lead has no size limit, because a member's answer must never be lost.
    if (to !== this.#lead) {
      this.#member(to);
      checkLimit(LIMITS.prompt, text);
    }
    return this.tree.post(to, { kind: "message", text, title: this.#nameOf(from), inGroup: true, isTask }, from);
  }

  note(text: string): void {
    this.store.inbox.post(this.#lead, null, { kind: "notice", text: `[${text}]` });
  }

  dismiss(member: string): void {
    this.tree.dismiss(this.#member(member).id);
  }

  liftMode(member: string): void {
    const agent = this.#member(member);
    const { authority } = agent.spec;
    const spec = { ...agent.spec, authority: { ...authority, mode: authority.modeWithoutTask ?? authority.mode } };
    if (!this.tree.updateAgent(member, { spec })) this.store.agents.save({ ...agent, spec });
  }

  hold(work: Promise<unknown>): void {
    this.tree.hold(this.#group.id, work);
  }

  #describe(agent: AgentRecord): Member {
    const { store, tree } = this;
    return {
      ...statusOf(agent),
      isRunning: isRunning(agent),
      hasEnded: agent.endedAt !== null,
      isBusy: isRunning(agent) && tree.isBusy(agent.id),
      hasWorktree: isIsolated(agent),
      // Counted on demand, since a group lists its members for every letter.
      get unreadMail() {
        return store.inbox.countUnread(agent.id);
      },
    };
  }

  #nameOf(sender: string | null): string {
    if (sender === null) return "you";
    if (sender === this.#lead) return "lead";
    if (sender === this.#group.id) return this.#group.spec.role;
    return this.#member(sender).spec.name ?? sender;
  }

  #member(id: string): AgentRecord {
    const agent = this.store.agents.get(id);
    if (agent.parent !== this.#group.id) throw new Error(`${id} is not a member of ${this.#group.id}.`);
    return agent;
  }
}

/** Converts a member's answer or report into the event that the group's listener gets. Other mail gives none. */
export function newsIn(mail: Mail): News[] {
  const member = mail.sender ?? "";
  const unmerged = (worktree?: WorktreeSummary) =>
    worktree?.outcome === "kept" || worktree?.outcome === "discarded" ? describeWorktree(worktree) : null;
  if (mail.kind === "answer") {
    const { kind, isForTask, hasNextPrompt, isBlocked, strays } = mail;
    const text = strays ? `[${describeStrays(strays)}]\n${mail.text}` : mail.text;
    const proof = mail.proof ?? mail.unmerged?.proof;
    const work = { unmerged: unmerged(mail.unmerged), proof: proof && describeProof(proof) };
    return [{ kind, member, text, isForTask, hasNextPrompt, isBlocked, ...work }];
  }
  if (mail.kind !== "report") return [];
  const { answer, note, state, worktree } = mail.report;
  return [{ kind: "end", member, text: answer, note, wasStopped: state === "stopped", unmerged: unmerged(worktree) }];
}
