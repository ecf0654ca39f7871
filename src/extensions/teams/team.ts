import { EventEmitter, once } from "node:events";
import type { Group, Host, News } from "../../api/index.ts";
import { deferred, untilAborted } from "../../base/async.ts";
import { count } from "../../base/text.ts";
import { PlanApprovals } from "./plan-approvals.ts";
import { Roster, type Teammate } from "./roster.ts";
import { TaskDispatcher } from "./task-dispatcher.ts";
import { labelOf } from "./task-list.ts";
import type { PanesFor } from "./tmux/choose-panes.ts";
import type { Panes } from "./tmux/panes.ts";

/** A team of agents. This class drives its group node, and reacts when a member answers or ends. */
export class Team extends Roster {
  readonly tasks = new TaskDispatcher(this);
  readonly planApprovals = new PlanApprovals(this);
  readonly #events = new EventEmitter();
  #active: { group: Group; panes: Panes | null; dissolve(): void } | undefined;

  constructor(
    host: Host,
    id: string,
    private readonly panesFor: PanesFor,
  ) {
    super(host, id);
  }

  get isActive(): boolean {
    return this.#active?.group.signal.aborted === false;
  }

  get panes(): Panes | null {
    return this.#active?.panes ?? null;
  }

  async driveGroup(group: Group): Promise<{ answer: string }> {
    const dissolved = deferred();
    const active = { group, panes: this.panesFor(this), dissolve: dissolved.resolve };
    this.#active = active;
    group.listen({ onNews: (news) => this.#onMemberEvent(news), onChange: () => this.reconcile() });
    await untilAborted(dissolved.promise, group.signal).catch(() => {});
    this.#warnOfUnfinishedWork();
    await active.panes?.close();
    // If the listener threw, no event reports that the members have ended, so callers that wait for them are woken
    // here.
    this.reconcile();
    const advice = group.signal.aborted ? "The team still exists, and its members can be resumed.\n" : "";
    return { answer: advice + this.tasks.list.describe() };
  }

  /** Ends the team's group node with the state "done". */
  dissolve(): void {
    this.#active?.dissolve();
  }

  async untilAnswered(members: readonly string[], signal: AbortSignal): Promise<void> {
    const owesAnswer = ({ isAwaited, isRunning }: Teammate) => isAwaited && isRunning;
    for (const id of members) while (owesAnswer(this.requireMember(id))) await once(this.#events, "change", { signal });
  }

  reconcile(): void {
    this.#events.emit("change");
    // This runs at each change of each member, so they are listed only for panes and plans.
    const needsList = () => this.panes !== null || this.allMemberData().some(({ plan }) => plan?.text);
    const members = this.isActive && needsList() ? this.members() : [];
    if (this.isActive && this.tasks.list.hasReadyOrHeld) this.tasks.dispatch(this.memberApi.idle());
    this.planApprovals.reconcile(members);
    this.panes?.reconcile(members);
  }

  /** Releases the tasks of members that were stopped while the team was not running, and so got no event about it. */
  releaseClaimsOfEnded(): void {
    for (const { id, hasEnded } of this.members()) if (hasEnded) this.tasks.release(id);
  }

  #warnOfUnfinishedWork(): void {
    const open = this.tasks.list.all().filter(({ state }) => state !== "completed").length;
    const pendingPlans = this.members().filter(({ plan, isRunning }) => plan?.text && isRunning).length;
    const unfinished = [
      open > 0 && `${count(open, "task")} not completed`,
      pendingPlans > 0 && `${count(pendingPlans, "plan")} not approved`,
    ];
    if (open + pendingPlans > 0)
      this.host.warn(`The team ${this.name} has ${unfinished.filter(Boolean).join(" and ")}: /peers show ${this.name}`);
  }

  #onMemberEvent(news: News): void {
    const member = this.requireMember(news.member);
    if (news.kind === "answer") this.#onMemberAnswer(member, news);
    else this.#onMemberEnd(member, news);
  }

  #onMemberAnswer(
    { id, name, plan }: Teammate,
    { text, isForTask, hasNextPrompt, isBlocked, unmerged, proof }: News & { kind: "answer" },
  ): void {
    if (proof) {
      const what = `${unmerged ? "could not merge" : "merged"} its work.\n${proof}`;
      this.history.add(name, what);
      // A note is from Covey and stands outside the member's message, so a member cannot forge it.
      this.memberApi.note(`Team ${this.name}: ${name} ${what}`);
    }
    if (isBlocked) {
      const givenUp = this.tasks.failBlocked(id).map(labelOf);
      const lines = [
        `${name} is blocked, and stays in the team.`,
        givenUp.length > 0 && `So these failed: ${givenUp.join("; ")}.`,
        // The answer to a task reaches the lead below.
        !isForTask && text,
      ];
      this.tellLead(lines.filter(Boolean).join("\n"));
    }
    const failed = this.tasks.afterMerge(id, unmerged === null).map(labelOf);
    if (unmerged) {
      this.history.add(name, `ended a turn whose work was ${unmerged}`);
      this.tellLead(
        `the work of ${name}'s last turn was ${unmerged}${failed.length > 0 ? `\nSo these failed: ${failed.join("; ")}.` : ""}`,
      );
    }
    if (!isForTask) return;
    // An answer given while a plan awaits approval may amend the plan or be unrelated, so it is appended to the plan.
    const planText = plan?.text ? `${plan.text}\n\nLater it added:\n${text}` : text;
    this.updateMember(id, { ...(!hasNextPrompt && { isAwaited: false }), plan: plan && { text: planText } });
    this.history.add(name, text, "lead");
    this.memberApi.post({ from: id, to: this.lead, text });
    if (plan)
      this.memberApi.note(
        `That answer of ${name} is a plan. Only the user can approve it: /peers plan approve ${this.name} ${name}`,
      );
  }

  #onMemberEnd({ id, name, unreadMail }: Teammate, { text, note, wasStopped, unmerged }: News & { kind: "end" }): void {
    const what = `${wasStopped ? "shut down" : "could not go on, and stops"}. ${note ?? ""}`.trim();
    this.history.add(name, what);
    const released = this.tasks.release(id).map(labelOf);
    this.updateMember(id, { isAwaited: false, isParked: !this.isActive });
    // The team's own report covers the members that stopped with it.
    if (!this.isActive && wasStopped) return;
    const lines = [
      `${name} ${what}`,
      released.length > 0 && `Back on the list: ${released.join("; ")}.`,
      unreadMail > 0 && `It did not get to ${count(unreadMail, "letter")}.`,
      unmerged && `Its work was ${unmerged}`,
      !wasStopped && text && `Its last words, not a finished answer:\n${text}`,
    ];
    const message = lines.filter(Boolean).join("\n");
    if (wasStopped) this.memberApi.note(`Team ${this.name}: ${message}`);
    else this.tellLead(message);
  }
}
