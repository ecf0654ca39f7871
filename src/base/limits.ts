// The size limits that docs/limits.md states. Each is above normal use, so exceeding one is reported as a mistake.
import { UsageError } from "./errors.ts";
import { count, megabytes } from "./text.ts";

interface Limit {
  max: number;
  unit: "byte" | "character" | "task" | "item";
  /** The start of the error message, such as "The prompt is". */
  subject: string;
  remedy: string;
}

const limit = (subject: string, max: number, unit: Limit["unit"], remedy: string): Limit => ({
  subject,
  max,
  unit,
  remedy,
});

const USE_A_FILE = "Save it to a file, and name the file instead.";

export const LIMITS = {
  prompt: limit("The prompt is", 10_000_000, "byte", USE_A_FILE),
  shellCommand: limit("The command is", 120_000, "byte", "Write a script file, and run that."),
  role: limit("The role is", 200_000, "byte", "Shorten its instructions."),
  message: limit("The message is", 100_000, "character", USE_A_FILE),
  board: limit("The board would be", 200_000, "character", "Shorten a value, or put the text in a file."),
  script: limit("The script is", 200_000, "byte", "Pass its data in args, or split it with workflow()."),
  scriptArgs: limit("The args are", 1_000_000, "byte", "Put them in a file, and pass its path."),
  scriptOutput: limit(
    "Its result, or the prompts of the steps that it started at once, are",
    10_000_000,
    "character",
    "Have agents keep long text in files.",
  ),
  toolResult: limit("The result was", 100_000_000, "character", "The rest was dropped. Ask for less."),
  mcpMessage: limit("It sent a message of", 64_000_000, "byte", "Ask for less."),
  oauthResponse: limit("The log-in server sent", 1_000_000, "byte", "Tell whoever runs it."),
  tasksAtOnce: limit("The call has", 10_000, "task", "None started. Combine them, or split the call."),
  globs: limit('With its braces expanded, "files" has', 1000, "item", "Name folders, or use wildcards."),
  glob: limit('A glob in "files" is', 1000, "character", "Split it into several."),
  teamTasks: limit("The team would have", 1000, "task", "Combine them, or make another team."),
  taskSubject: limit("The subject is", 1000, "character", "Put the rest in the description."),
  taskDescription: limit("The description is", 100_000, "character", USE_A_FILE),
  todo: limit("The list has", 1000, "item", "It stays as it was. Combine items, or drop those that are done."),
};

export const describeLimit = ({ subject, max, unit, remedy }: Limit): string =>
  `${subject} over ${unit === "byte" ? megabytes(max) : count(max, unit)}. ${remedy}`;

/** `given` is a text to measure, or an amount in the limit's unit. */
export function isOver({ max, unit }: Limit, given: string | number): boolean {
  if (typeof given === "number") return given > max;
  return given.length > max || (unit === "byte" && Buffer.byteLength(given) > max);
}

export function checkLimit(limit: Limit, given: string | number): void {
  if (isOver(limit, given)) throw new UsageError(describeLimit(limit));
}

/** How often in a row hooks may send an agent back to work. */
export const MAX_SENT_BACK = 3;
