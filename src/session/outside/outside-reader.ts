// What an outside parent reads. It comes from the store alone, so it needs neither an open session nor a key.
import { pageOfAnswer, takeMailThatFits } from "../../agent/mail.ts";
import { UsageError } from "../../base/errors.ts";
import { count } from "../../base/text.ts";
import { describeUsage } from "../../base/usage.ts";
import type { MailQuery, OutsideAgent } from "../../contract/outside-parent.ts";
import { type AgentRecord, isInterrupted } from "../../store/agents.ts";
import type { Mail } from "../../store/inbox.ts";
import type { Store } from "../../store/store.ts";
import { infoOf } from "../../tree/agent-info.ts";

/** Below what MCP clients accept as one result. */
const MAX_MAIL_LENGTH = 40_000;
const MAX_PROGRESS_LINES = 50;

export function listOutsideAgents(store: Store, cwd: string): OutsideAgent[] {
  const agents = store.outside.agentsIn(cwd);
  const mail = store.outside.list([...new Set(agents.map(({ session }) => session))]);
  const unread = new Set(
    mail.flatMap(({ kind, delivered, sender }) => (kind === "report" && !delivered ? sender : [])),
  );
  return agents.map(({ depth, endedAt, ...agent }) => ({
    ...agent,
    isChild: depth === 1,
    hasEnded: endedAt !== null,
    hasUnreadReport: unread.has(agent.id),
  }));
}

/** Renders the questions, messages and reports that fit, and marks them as read. Then gives the progress of the rest. */
export function takeOutsideMail(store: Store, { ids, repeats, asking }: MailQuery): string {
  const agents = ids.map((id) => store.agents.get(id));
  const sessions = new Set([...agents, ...asking.map((id) => store.agents.get(id))].map(({ session }) => session));
  const all = store.outside.list([...sessions]);
  const newest = new Map(all.map((mail) => [`${mail.kind} ${mail.sender}`, mail]));
  const wanted = new Set(ids);
  const questions = asking.flatMap((id) => newest.get(`question ${id}`) ?? []);
  const unread = all.filter(
    ({ kind, sender, delivered }) => !delivered && (kind === "message" || (kind === "report" && wanted.has(sender))),
  );
  const ended = repeats ? agents.filter(({ endedAt }) => endedAt !== null) : [];
  // These come last, so that repeating a call whose mail did not fit gets further.
  const again = ended.flatMap(({ id }) => newest.get(`report ${id}`) ?? []).filter(({ delivered }) => delivered);

  const due = [...questions, ...unread, ...again];
  const taken: Mail[] = [];
  const texts: string[] = [];
  let room = MAX_MAIL_LENGTH;
  for (const { id } of due) {
    const mail = store.inbox.withIds([id]);
    const text = withOwnToolNames(takeMailThatFits(mail, MAX_MAIL_LENGTH, MAX_MAIL_LENGTH).text);
    room -= text.length;
    if (room < 0 && taken.length > 0) break;
    taken.push(...mail);
    texts.push(text);
  }
  const left = due.length - taken.length;
  const advice = left > again.length ? "Call wait again." : "You have had them before. Name fewer ids to reread them.";
  if (left > 0) texts.push(`[${left} more did not fit. ${advice}]`);
  const unended = agents.filter(({ endedAt }) => endedAt === null);
  const lines = unended.slice(0, MAX_PROGRESS_LINES).map((agent) => progressOf(store, agent));
  if (unended.length > lines.length) lines.push(`[${unended.length - lines.length} more have not ended.]`);
  if (lines.length > 0) texts.push(["Not ended yet, so call wait again:", ...lines].join("\n"));
  store.transaction(() => store.inbox.markDelivered(taken));
  return texts.join("\n\n");
}

export function readOutsideAnswer(store: Store, id: string, offset: number): string {
  const { outcome, endedAt } = store.agents.get(id);
  if (!outcome || endedAt === null) throw new UsageError(`${id} has not ended yet, so it has no answer.`);
  if (offset >= outcome.answer.length)
    throw new UsageError(`The answer of ${id} has only ${count(outcome.answer.length, "character")}.`);
  return withOwnToolNames(pageOfAnswer(id, outcome.answer, offset, MAX_MAIL_LENGTH));
}

/** Mail ends with advice that names the tools of Covey's own agents. */
const withOwnToolNames = (text: string): string =>
  text
    .replace(/Read on with agent_result( \{[^\n]{1,100}\](\n<\/report>)?)$/, "Read on with wait$1")
    .replace(/Answer with send_message, [^\n]{1,100}$/, "Answer with send.");

function progressOf(store: Store, agent: AgentRecord): string {
  const { id, title, state, toolCalls, filesChanged, usage } = infoOf(store, agent);
  const work = `${count(toolCalls, "tool call")}, ${count(filesChanged.length, "file")} changed, ${describeUsage(usage)}`;
  return `${id} "${title}": ${isInterrupted(agent) ? "interrupted" : state}; ${work}.`;
}
