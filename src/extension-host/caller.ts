import { openMailThatFits, pageOfAnswer } from "../agent/mail.ts";
import { checkLimit, LIMITS } from "../base/limits.ts";
import type { Caller, Ending } from "../contract/agents.ts";
import type { Mail } from "../store/inbox.ts";
import type { ToolContext } from "../tools/tool-context.ts";
import type { ActiveSession } from "./active-session.ts";
import { AgentControl } from "./agents.ts";

/** The `Caller` that an extension's tool gets: the `Agents` API, plus what only makes sense during a tool call. */
export class ToolCaller extends AgentControl implements Caller {
  /** The reports that the tool has read. They are marked delivered when its result is stored. */
  readonly taken: Mail[] = [];
  /** The pages of reports and answers that the tool has read. Each already fits the size limit of a result. */
  readonly pages: string[] = [];
  readonly id: string;
  readonly isMain: boolean;
  readonly cwd: string;
  readonly signal: AbortSignal;

  constructor(
    private readonly context: ToolContext,
    private readonly key: string,
    session: ActiveSession,
  ) {
    // Tasks and groups have separate counters: a repeated call may skip a group that is already running, and that must
    // not shift the keys of its tasks.
    const starts = { tasks: 0, group: 0 };
    const keyFor = (what: keyof typeof starts) => `${key}:${what}${starts[what]++}`;
    super(session.store.agents.get(context.agent), { signal: context.signal, keyFor }, session);
    [this.id, this.isMain, this.cwd, this.signal] = [
      context.agent,
      this.self.parent === null,
      context.cwd,
      context.signal,
    ];
  }

  wait(ids: readonly string[]): Promise<void> {
    return this.session.tree.wait(this.self.id, ids);
  }

  waitFor(awaited: Promise<unknown>): Promise<void> {
    return this.session.tree.waitFor(this.self.id, awaited);
  }

  override untilEnded(reference: string): Promise<Ending> {
    return this.session.tree.whileWaiting(this.self.id, super.untilEnded(reference));
  }

  confirm(title: string, text: string): Promise<boolean | null> {
    return this.session.tree.whileWaiting(this.self.id, this.session.confirm({ title, text }, this.signal));
  }

  async askParent(question: string): Promise<boolean> {
    checkLimit(LIMITS.message, question);
    return this.session.tree.askParent(this.self.id, question, this.key);
  }

  async askUser(question: string, options: readonly string[]): Promise<string | null> {
    checkLimit(LIMITS.message, question + options.join(""));
    const { id, spec } = this.self;
    const answer = this.session.askUser({ agent: { id, title: spec.title }, question, options }, this.context.signal);
    return this.session.tree.whileWaiting(id, answer);
  }

  reportOf(id: string) {
    const { agents, inbox } = this.session.store;
    const { parent, endedAt } = agents.get(id);
    const unread = inbox.unreadReport(this.self.id, id);
    if (unread) return unread;
    if (parent !== this.self.id) return "another's";
    return endedAt === null ? "to come" : "delivered";
  }

  takeReports(ids: readonly string[]): string {
    const { inbox } = this.session.store;
    const takenBefore = new Set(this.taken.map(({ id }) => id));
    const reports = inbox.pendingReports(this.self.id, ids).filter(({ id }) => !takenBefore.has(id));
    const open = (limit: number) => openMailThatFits(reports, inbox.open, limit, limit);
    const { taken, text } = open(this.context.outputLimit((limit) => open(limit).text));
    this.taken.push(...taken);
    if (taken.length > 0) this.pages.push(text);
    return text;
  }

  readAnswer(id: string, offset: number): string {
    const { outcome, endedAt } = this.subordinate(id);
    if (!outcome || endedAt === null) throw new Error(`${id} has not ended yet, so it has no answer.`);
    if (offset >= outcome.answer.length)
      throw new Error(
        outcome.answer
          ? `The answer of ${id} has only ${outcome.answer.length} characters.`
          : `${id} gave no answer. Its report is all there is.`,
      );
    const show = (limit: number) => pageOfAnswer(id, outcome.answer, offset, limit);
    const page = show(this.context.outputLimit(show));
    this.pages.push(page);
    return page;
  }
}
