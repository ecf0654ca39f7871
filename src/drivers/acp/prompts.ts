// What an external agent is told. It has no system prompt of Covey's, so all of this goes into its prompts.
import { takeMailThatFits } from "../../agent/mail.ts";
import { roleSection } from "../../agent/system-prompt.ts";
import { pathOnOneLine } from "../../base/file-stats.ts";
import { clipMiddle, listOf } from "../../base/text.ts";
import type { AgentEnvironment } from "../../environment/agent-environment.ts";
import type { Mail } from "../../store/inbox.ts";

const MAX_MAIL_CHARS = 200_000;
const MAX_REPORT_CHARS = 16_000;
const MAX_QUOTE_CHARS = 16_000;
const MAX_QUOTED_MESSAGES = 12;
const MAX_FILES = 200;

const REPORTING = `# Reporting
Another agent gave you this task through Covey, and nobody can answer questions: state your assumptions. Your last message is all that it sees, so give there the result, then the evidence, then what is unfinished. If you cannot do the task honestly, begin that message with \`BLOCKED:\` and why, rather than weaken a test. If a call of yours is rejected, do not work around that: do what you can, and say what was refused.`;

const CARRY_ON = "Your work was interrupted. Check what is done already, and carry on with what is left.";

const quoted = (text: string) => clipMiddle(text, MAX_QUOTE_CHARS).replace(/^/gm, "> ");

const render = (mail: readonly Mail[]) => takeMailThatFits(mail, Number.POSITIVE_INFINITY, MAX_REPORT_CHARS).text;

interface Situation {
  environment: AgentEnvironment;
  roleInstructions: string;
  pending: readonly Mail[];
  dialogue: readonly { isOwn: boolean; text: string }[];
  /** If there is any, the prompt is about this, and the mail waits. */
  feedback: readonly string[];
  /** Set if the session is new. `files` are the changes in the agent's worktree. */
  fresh: { files: readonly string[] | null } | undefined;
  /** The task that the agent was working on when Covey was interrupted, or "". */
  interruptedTask: string;
}

/** `texts` are the prompt's blocks, `stored` is its text in the transcript, and `taken` is the mail in it. */
export function composePrompt(situation: Situation): { texts: string[]; stored: string; taken: Mail[] } {
  const { environment, roleInstructions, pending, dialogue, feedback, fresh, interruptedTask } = situation;
  const introduction = fresh ? standingInstructions(roleInstructions, environment) : [];
  if (fresh && dialogue.length > 0) introduction.push(restartNote(dialogue, fresh.files));
  if (feedback.length > 0) {
    const stored = feedbackNote(feedback);
    return { texts: blocksOf(stored, introduction), stored, taken: [] };
  }
  const { taken } = takeMailThatFits(pending, MAX_MAIL_CHARS, MAX_REPORT_CHARS);
  const tasks = taken.filter(({ kind }) => kind === "prompt");
  // With a task, all other mail is an addition to it.
  const leads = ({ kind }: Mail) => (tasks.length > 0 ? kind === "prompt" : kind !== "notice");
  const [lead, rest] = [render(taken.filter(leads)), render(taken.filter((mail) => !leads(mail)))];
  const goesOn = interruptedTask !== "" && tasks.length === 0;
  const last = dialogue.at(-1);
  const note = goesOn ? interruptionNote(fresh || last?.isOwn ? undefined : last?.text) : "";
  const whole = goesOn && fresh ? joined(interruptedTask, lead) : lead;
  return { texts: blocksOf(whole, [...introduction, rest, note]), stored: joined(lead, rest, note), taken };
}

const joined = (...texts: string[]) => texts.filter(Boolean).join("\n\n");

/** For the first prompt of a session. */
function standingInstructions(roleInstructions: string, { actor, description }: AgentEnvironment): string[] {
  const isReadOnly = actor.readOnly || actor.mode === "plan";
  return [
    roleSection(roleInstructions),
    isReadOnly ? "You may read, but not change anything." : "",
    REPORTING,
    description,
  ];
}

/** For a session that was loaded after an interruption. `unanswered` is a prompt that may never have reached the agent. */
const interruptionNote = (unanswered: string | undefined): string =>
  unanswered ? `${CARRY_ON} In case this did not reach you:\n${quoted(unanswered)}` : CARRY_ON;

/** For a new session that takes the place of one that could not be loaded. `files` is `null` if they are not known. */
function restartNote(dialogue: Situation["dialogue"], files: readonly string[] | null) {
  const recent = dialogue.filter((_, at) => at === 0 || at >= dialogue.length - MAX_QUOTED_MESSAGES);
  const quotes = recent.map(({ isOwn, text }) => `${isOwn ? "You said" : "You were told"}:\n${quoted(text)}`);
  const changed = files && listOf(files.map(pathOnOneLine), MAX_FILES);
  const state = !files
    ? "Your working directory may hold work of yours already."
    : changed
      ? `Your worktree holds your unmerged changes to these files: ${changed}.`
      : "Your worktree holds no unmerged changes.";
  const lead = "# Your earlier work\nYou were restarted, as your earlier session could not be loaded.";
  return [`${lead} ${state} Look at the files before you repeat anything.`, ...quotes].join("\n\n");
}

const feedbackNote = (feedback: readonly string[]): string =>
  `Covey could not tell you this about your tool calls while you worked:\n${feedback.map(quoted).join("\n\n")}\n\nGo on accordingly, and end with your whole report.`;

/** The blocks of a prompt: `lead` as it is, and then Covey's additions, set apart from it. */
function blocksOf(lead: string, additions: readonly string[]): string[] {
  const added = joined(...additions);
  return [
    // Agents take a prompt that begins with a slash for one of their commands.
    lead.replace(/^\s*(?=\/)/, "Task: "),
    added && `\n\n<covey-notes>\nThese notes are from Covey, and are not part of the task.\n\n${added}\n</covey-notes>`,
  ].filter(Boolean);
}
