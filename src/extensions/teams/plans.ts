import type { Agents } from "../../api/index.ts";
import { messageOf } from "../../base/errors.ts";
import type { Roster, Teammate } from "./roster.ts";

/** The plans of a team's members, from their submission to the user's verdict. */
export class Plans {
  /** By member. One that nobody could answer stays, so that it is not asked again. */
  readonly #dialogs = new Map<string, AbortController>();

  constructor(private readonly team: Roster) {}

  /** Asks about each plan that waits, and withdraws the questions that no longer stand. */
  attend(members: readonly Teammate[]): void {
    const waiting = members.filter(({ plan, isRunning, isBusy }) => plan?.text && isRunning && !isBusy);
    for (const [id, dialog] of this.#dialogs) {
      if (waiting.some((member) => member.id === id)) continue;
      dialog.abort();
      this.#dialogs.delete(id);
    }
    for (const member of waiting) if (!this.#dialogs.has(member.id)) this.team.verbs.hold(this.#ask(member));
  }

  async decide(agents: Agents, member: Teammate, isApproved: boolean, remark = ""): Promise<string> {
    const { team } = this;
    if (!member.plan?.text) throw new Error(`${member.name} has no plan that waits for a verdict.`);
    const verdict = isApproved ? "approved" : "rejected";
    const next = isApproved ? "Carry it out." : "Answer with a better one.";
    await team.order(agents, member, `Your plan is ${verdict}. ${next} ${remark}`.trim(), () => {
      if (isApproved) team.verbs.liftMode(member.id);
      team.seat(member.id, { plan: isApproved ? null : { text: null } });
      team.history.add("user", `${verdict} the plan of ${member.name}`);
    });
    team.attend();
    return `The plan of ${member.name} is ${verdict}.`;
  }

  async #ask(member: Teammate): Promise<void> {
    const { host, name } = this.team;
    const dialog = new AbortController();
    this.#dialogs.set(member.id, dialog);
    try {
      const title = `Approve the plan of ${member.name}, in the team ${name}?`;
      const remark = `To say what should change: /peers plan reject ${name} ${member.name} <remark>`;
      const isApproved = await host.confirm(title, `${member.plan?.text}\n\n${remark}`, dialog.signal);
      if (isApproved !== null) await this.decide(host.agents, member, isApproved);
    } catch (error) {
      if (!dialog.signal.aborted && this.team.isAtWork) host.warn(`The plan of ${member.name}: ${messageOf(error)}`);
    }
  }
}
