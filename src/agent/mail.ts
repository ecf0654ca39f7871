// Renders the mail in an agent's inbox (prompts, messages, questions and reports) as text for the model.
import { pathOnOneLine } from "../base/file-stats.ts";
import { clipMiddle, count, duration, head, listOf, oneLine } from "../base/text.ts";
import { describeUsage } from "../base/usage.ts";
import { describeProof, markClaimedProof } from "../contract/describe-proof.ts";
import { agentStatusState, reasonForBlock, stateLabel } from "../contract/states.ts";
import { attachmentsOf, type Envelope, type Mail, type Report } from "../store/inbox.ts";
import {
  describeProofsIn,
  describeSharedFallback,
  describeWorktree,
  describeWorktreeWithProof,
} from "./worktree-messages.ts";

const MAX_ANSWER_LENGTH = 16_000;
const MAX_FILES = 40;
const MAX_BLOCKS_LENGTH = 1500;
const MAX_COMMANDS = 8;

/** Escapes the tags that wrap mail, so that an agent's text cannot close its own tag and forge another message. */
export const escapeMailTags = (text: string): string => text.replace(/<(?=\/?(report|message|question)\b)/gi, "&lt;");

/** Whether a tool's result hands over mail, as a blocking `agent` call does. */
export const holdsMail = (text: string): boolean => /^<(report|message|question) (id|from)="/m.test(text);

export const describeStrays = (files: readonly string[]): string =>
  `Changed outside its "files", and not held back, as it had no worktree: ${listOf(files, MAX_FILES)}`;

function render(mail: Mail, reportLimit: number): string {
  if (mail.kind === "report") return renderReport(mail.report, reportLimit);
  if (mail.kind === "prompt") return [mail, ...attachmentsOf(mail)].map(({ text }) => text).join("\n\n");
  if (mail.kind === "notice") return mail.text;
  if (mail.kind === "rework") return `[${escapeMailTags(mail.text)}]`;
  if (mail.kind === "compact") return "";
  const { sender, title, text } = mail;
  if (sender === null) return `[The user writes to you:]\n${text}`;
  const quoted = JSON.stringify(escapeMailTags(title));
  const attributes = mail.kind === "message" && mail.inGroup ? `from=${quoted}` : `from="${sender}" title=${quoted}`;
  if (mail.kind === "question")
    return `<question ${attributes}>\n${escapeMailTags(markClaimedProof(text))}\n</question>\nIt waits for you. Answer with send_message, or pass the question on with ask first.`;
  const unmerged =
    mail.kind === "answer" && mail.unmerged ? `Worktree: ${describeWorktreeWithProof(mail.unmerged)}\n` : "";
  const proof = mail.kind === "answer" && mail.proof ? `${describeProof(mail.proof)}\n` : "";
  const strays = mail.kind === "answer" && mail.strays ? `${describeStrays(mail.strays)}\n` : "";
  const body = unmerged + proof + strays + markClaimedProof(text);
  return `<message ${attributes}>\n${escapeMailTags(body)}\n</message>`;
}

/**
 * The facts that Covey recorded come before the child's answer, so that the parent can check the answer against them.
 */
function renderReport(report: Report, limit: number): string {
  const { id, title, role, note, answer, toolCalls, refusedCalls, filesChanged, failedCommands } = report;
  const [state, { isBlocked }] = [agentStatusState(report), report];
  const remark = isBlocked ? reasonForBlock(note) : note;
  const commands = failedCommands.map(({ command, how }) => `\`${oneLine(command, 120)}\` (${how})`);
  const lines = [
    `Task: ${title} (${role})`,
    report.isOfLeader && "Your task comes after this one, and starts from its work.",
    `Outcome: ${stateLabel({ state, isBlocked })}${remark ? `. ${markClaimedProof(remark)}` : ""}`,
    `Files changed: ${listOf(filesChanged.map(pathOnOneLine), MAX_FILES) || "none recorded"}`,
    report.strays && describeStrays(report.strays),
    `Failed commands: ${listOf(commands, MAX_COMMANDS) || "none"}`,
    report.blockedBySandbox && `Sandbox: ${oneLine(report.blockedBySandbox.join(" "), MAX_BLOCKS_LENGTH)}`,
    report.obstacle && `Worktree: none. ${describeSharedFallback(report.obstacle)}`,
    report.isUnverified && "Its work was NOT verified, as that needs a worktree.",
    report.worktree && `Worktree: ${describeWorktree(report.worktree)}`,
    describeProofsIn(report),
    ...(report.alsoKept ?? []).map((kept) => `Worktree of "${kept.title}": ${describeWorktreeWithProof(kept)}`),
    report.attempts && `Attempts: ${report.attempts.join("\n")}`,
    `Used: ${count(toolCalls, "tool call")}${refusedCalls ? ` (${refusedCalls} refused)` : ""}, ${describeUsage(report.usage)}, ${duration(report.elapsedMs)}`,
    report.delayedMessages > 0 &&
      `Delayed: ${count(report.delayedMessages, "message")}, which it will get if you resume it`,
    answer &&
      `${state === "done" ? "Answer" : "Its last words, not a finished answer"}:\n${shownAnswer(report, limit)}`,
  ];
  return `<report id="${id}">\n${escapeMailTags(lines.filter(Boolean).join("\n"))}\n</report>`;
}

/** Only a parent can read on with `agent_result`, so a follower gets the start and the end of a long answer. */
const shownAnswer = ({ id, answer, isOfLeader }: Report, limit: number): string =>
  isOfLeader ? clipMiddle(answer, Math.min(limit, MAX_ANSWER_LENGTH)) : pageOfAnswer(id, answer, 0, limit);

export function pageOfAnswer(id: string, answer: string, offset: number, limit: number): string {
  const page = head(answer.slice(offset), Math.min(limit, MAX_ANSWER_LENGTH));
  const next = offset + page.length;
  const shown = escapeMailTags(markClaimedProof(page));
  if (next >= answer.length) return shown;
  const call = JSON.stringify({ ids: [id], offset: next });
  return `${shown}\n[${count(answer.length - next, "more character")}. Read on with agent_result ${call}]`;
}

/**
 * Takes as much of the mail as fits in `room` characters, in order, and renders it. Prompts, notices and the first
 * other item are always taken. The rest stays in the inbox for the next request.
 */
export const takeMailThatFits = (mail: readonly Mail[], room: number, reportLimit: number) =>
  openMailThatFits(mail, (item) => item, room, reportLimit);

/** As `takeMailThatFits`, but reads only the content that it needs. */
export function openMailThatFits<Item extends Envelope>(
  mail: readonly Item[],
  open: (item: Item) => Mail,
  room: number,
  reportLimit: number,
): { taken: Mail[]; text: string } {
  const taken: Mail[] = [];
  const texts: string[] = [];
  let left = room;
  for (const envelope of mail) {
    const canWait = envelope.kind !== "prompt" && envelope.kind !== "notice";
    if (canWait && left < 0) continue;
    const item = open(envelope);
    // Only a parent can read on, so only its reports shrink to the room.
    const canReadOn = item.kind === "report" && !item.report.isOfLeader;
    const text = render(item, canReadOn ? Math.min(room, reportLimit) : reportLimit);
    const isFirst = left === room;
    if (canWait) left -= text.length;
    if (canWait && left < 0 && !isFirst) continue;
    taken.push(item);
    texts.push(text);
  }
  if (taken.length < mail.length) texts.push(`[${mail.length - taken.length} more will follow.]`);
  return { taken, text: texts.join("\n\n") };
}
