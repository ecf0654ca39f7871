import { EventEmitter, once } from "node:events";
import type { Group, News } from "../../api/index.ts";
import { deferred, untilAborted } from "../../base/async.ts";
import { count } from "../../base/text.ts";
import { Plans } from "./plans.ts";
import { Roster, type Teammate } from "./roster.ts";
import { labelOf } from "./task-list.ts";
import type { Panes } from "./tmux/panes.ts";
import { Work } from "./work.ts";

/** A team at work: what follows when a member answers or ends. */
export class Team extends Roster {
  readonly work = new Work(this);
  readonly plans = new Plans(this);
  readonly #bell = new EventEmitter();
  #sitting: { group: Group; panes: Panes | null; dissolve(): void } | undefined;

  get isAtWork(): boolean {
    return this.#sitting?.group.signal.aborted === false;
  }

  get panes(): Panes | null {
    return this.#sitting?.panes ?? null;
  }

  async conduct(group: Group): Promise<{ answer: string }> {
    const dissolved = deferred();
    const sitting = { group, panes: null as Panes | null, dissolve: dissolved.resolve };
    this.#sitting = sitting;
    group.listen({ onNews: (news) => this.#hear(news), onChange: () => this.attend() });
    if (this.host.settings.extensions.team.mode === "tmux") {
      sitting.panes = new (await import("./tmux/panes.ts")).Panes(this);
      this.attend();
    }
    await untilAborted(dissolved.promise, group.signal).catch(() => {});
    this.#warnOfLooseEnds();
    await sitting.panes?.close();
    // If its listener failed, no news will say that its members have ended.
    this.attend();
    const advice = group.signal.aborted ? "The team still exists, and its members can be resumed.\n" : "";
    return { answer: advice + this.work.list.describe() };
  }

  /** Ends its group as done. */
  dissolve(): void {
    this.#sitting?.dissolve();
  }

  async untilAnswered(members: readonly string[], signal: AbortSignal): Promise<void> {
    const isOwed = ({ id, isAwaited, isRunning }: Teammate) => isAwaited && isRunning && members.includes(id);
    while (this.members().some(isOwed)) await once(this.#bell, "change", { signal });
  }

  attend(): void {
    this.#bell.emit("change");
    const members = this.isAtWork ? this.members() : [];
    this.work.dispatch(members.filter(({ state, isBusy }) => state === "idle" && !isBusy));
    this.plans.attend(members);
    this.panes?.attend(members);
  }

  /** For a member that was stopped while its team was not running to hear of it. */
  releaseClaimsOfEnded(): void {
    for (const { id, hasEnded } of this.members()) if (hasEnded) this.work.release(id);
  }

  #warnOfLooseEnds(): void {
    const open = this.work.list.all().filter(({ state }) => state !== "completed").length;
    const plans = this.members().filter(({ plan, isRunning }) => plan?.text && isRunning).length;
    const ends = [
      open > 0 && `${count(open, "task")} not completed`,
      plans > 0 && `${count(plans, "plan")} not approved`,
    ];
    if (open + plans > 0)
      this.host.warn(`The team ${this.name} has ${ends.filter(Boolean).join(" and ")}: /peers show ${this.name}`);
  }

  #hear(news: News): void {
    const member = this.demandMember(news.member);
    if (news.kind === "answer") this.#hearAnswer(member, news);
    else this.#hearEnd(member, news);
  }

  #hearAnswer(
    { id, name, plan }: Teammate,
    { text, isForTask, hasNextPrompt, unmerged }: News & { kind: "answer" },
  ): void {
    const failed = this.work.afterMerge(id, unmerged === null).map(labelOf);
    if (unmerged) {
      this.history.add(name, `ended a turn whose work was ${unmerged}`);
      this.tellLead(
        `the work of ${name}'s last turn was ${unmerged}${failed.length > 0 ? `\nSo these failed: ${failed.join("; ")}.` : ""}`,
      );
    }
    if (!isForTask) return;
    // What it tells the lead while its plan waits may change the plan, or only be small talk.
    const planText = plan?.text ? `${plan.text}\n\nLater it added:\n${text}` : text;
    this.seat(id, { ...(!hasNextPrompt && { isAwaited: false }), plan: plan && { text: planText } });
    this.history.add(name, text, "lead");
    this.verbs.post({ from: id, to: this.lead, text });
    if (plan)
      this.verbs.note(
        `That answer of ${name} is a plan. Only the user can approve it: /peers plan approve ${this.name} ${name}`,
      );
  }

  #hearEnd({ id, name, unreadMail }: Teammate, { text, note, wasStopped, unmerged }: News & { kind: "end" }): void {
    const what = `${wasStopped ? "shut down" : "could not go on, and stops"}. ${note ?? ""}`.trim();
    this.history.add(name, what);
    const released = this.work.release(id).map(labelOf);
    this.seat(id, { isAwaited: false, isParked: !this.isAtWork });
    // The team's own report covers the members that stopped with it.
    if (!this.isAtWork && wasStopped) return;
    const lines = [
      `${name} ${what}`,
      released.length > 0 && `Back on the list: ${released.join("; ")}.`,
      unreadMail > 0 && `It did not get to ${count(unreadMail, "letter")}.`,
      unmerged && `Its work was ${unmerged}`,
      !wasStopped && text && `Its last words, not a finished answer:\n${text}`,
    ];
    const message = lines.filter(Boolean).join("\n");
    if (wasStopped) this.verbs.note(`Team ${this.name}: ${message}`);
    else this.tellLead(message);
  }
}
