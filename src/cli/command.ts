// Defines the command line's flags, and chooses between the terminal UI, print mode and the subcommands.
import { Command, CommanderError, InvalidArgumentError, Option } from "commander";
import { explainFullDisk, explainWriteError } from "../base/disk-errors.ts";
import { messageOf, UsageError } from "../base/errors.ts";
import { escapeControls } from "../base/escape-controls.ts";
import { VERSION } from "../base/version.ts";
import { isErrorOfKind } from "../client/errors.ts";
import { type BudgetLimits, EFFORTS, PERMISSION_MODES } from "../contract/enums.ts";
import { hasTerminal, logLine } from "../print/output.ts";
import { OUTPUT_FORMATS } from "../print/print-mode.ts";
import { parseLimit } from "../settings/limits.ts";
import { TEAMMATE_MODES } from "../settings/schema.ts";
import { addEverydayCommands } from "./everyday/everyday-commands.ts";
import { EXIT_CODES } from "./exit-codes.ts";
import type { Flags } from "./flags.ts";
import { withAnswerAsText } from "./live-sessions/session-commands.ts";
import { withServerArgumentsAsText } from "./mcp/server-arguments.ts";
import { startSpareProcess } from "./open-runtime.ts";
import { print } from "./print.ts";
import { addSubcommands } from "./subcommands.ts";
import { adviceIfCommand } from "./typos.ts";

const EXAMPLES = `
Examples:
  covey
  covey -p "Have an explorer map the login flow while you fix the failing build."
  git diff | covey -p "Review this change."
  covey -c -p "Now add a test for it."
  covey -p --budget-usd 5 --permission-mode auto "Split this refactoring among coders in worktrees."
  covey -b "Upgrade every package, and mend what breaks." && covey ps
  covey -c --recover
  covey workflow run review-diff`;

/** Returns the exit code. */
export async function runCommand(args: string[]): Promise<number> {
  // Ignores write errors such as a closed pipe. In print mode, `StopSignalHandler` also stops the work on them.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
  process.stdout.once("error", failIfDiskIsFull);
  let code: number = EXIT_CODES.done;
  const program = defineProgram().action(async (words: string[], flags: Flags) => {
    const prompt = words.join(" ");
    const [first = ""] = words;
    const advice =
      !flags.print && !flags.background && !flags.continue && !flags.resume && adviceIfCommand(words, program);
    if (advice)
      throw new UsageError(
        `There is no command "${first}". ${advice}\nIf it is a prompt, say it in more words, in quotes.`,
      );
    if (flags.background) await (await import("./live-sessions/background.ts")).startInBackground(prompt, flags);
    else if (!flags.print && hasTerminal()) code = await openTerminal(prompt, flags);
    else if (flags.print || flags.recover) code = await print(prompt, flags);
    else if (words.length === 0) program.outputHelp();
    else throw new UsageError('There is no terminal here. Add -p to run a prompt without one: covey -p "…"');
  });
  const exitWith = (exitCode: number) => {
    code = exitCode;
  };
  addEverydayCommands(program, { args, defineProgram }, exitWith);
  addSubcommands(program, exitWith);
  program.hook("preSubcommand", (_, command) => {
    const { print: isPrint, background } = program.opts<Flags>();
    if (!isPrint && !background) return;
    const advice = program.args.length > 1 ? "put the whole prompt in quotes" : "say it in more words, in quotes";
    throw new UsageError(`"${command.name()}" is a command. Leave out ${isPrint ? "-p" : "-b"}, or ${advice}.`);
  });
  try {
    await program.parseAsync(withServerArgumentsAsText(withAnswerAsText(args), program), { from: "user" });
    return code;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT_CODES.done : EXIT_CODES.usage;
    const isUsage = error instanceof UsageError || isErrorOfKind(error, "usage") || isErrorOfKind(error, "no-model");
    logLine(`covey: ${isUsage ? messageOf(error) : explainWriteError(error)}`);
    return isUsage ? EXIT_CODES.usage : EXIT_CODES.failed;
  }
}

/** A script must not take a part of the output for the whole. */
function failIfDiskIsFull(error: unknown): void {
  const cause = explainFullDisk(error);
  if (!cause) return;
  logLine(`covey: The output could not be written. ${cause}`);
  process.once("exit", () => {
    process.exitCode = EXIT_CODES.failed;
  });
}

async function openTerminal(prompt: string, flags: Flags): Promise<number> {
  // A session that is reopened may have a process already.
  const spare = flags.continue || flags.resume ? undefined : startSpareProcess();
  return (await import("./terminal.ts")).runInteractive(prompt, flags, spare);
}

function defineProgram(): Command {
  return new Command("covey")
    .description("A terminal coding agent built for delegation.")
    .argument("[prompt...]", "what to do; with -p or -b, piped input is added to it")
    .option("-p, --print", "run to the end and print the answer")
    .addOption(
      new Option("-b, --background", "start the work with no terminal, and print the session's id").conflicts("print"),
    )
    .option("-m, --model <provider/model>", "the main agent's model")
    .addOption(choiceOption("--effort <level>", "reasoning effort", EFFORTS))
    .option("--agent <role>", "run the main agent in that role")
    .addOption(choiceOption("--permission-mode <mode>", "what may run unasked; edits by default", PERMISSION_MODES))
    .addOption(new Option("-c, --continue", "reopen this directory's newest session").conflicts("resume"))
    .option("-r, --resume [id]", "reopen a session by its id")
    .option("--recover", "with -c or -r: carry on what a crash, a budget, a quota or an outage interrupted")
    .option("--branch <name>", "work in a worktree, and commit the changes on this new branch")
    .option("--budget-usd <n>", "the session's budget in US dollars", limitParser("costUsd"))
    .option("--budget-tokens <n>", "the session's budget in tokens", limitParser("tokens"))
    .addOption(choiceOption("--output-format <format>", "what goes to standard output", OUTPUT_FORMATS).default("text"))
    .addOption(choiceOption("--teammate-mode <mode>", "where teammates are shown", TEAMMATE_MODES))
    .option("--settings <file|json>", "extra settings")
    .option("-C, --cwd <dir>", "work in another directory", ".")
    .option("--trust", "trust the project for this run")
    .version(VERSION, "-v, --version", "print the version")
    .helpOption("-h, --help", "print this help")
    .addHelpText("after", EXAMPLES)
    .configureOutput({ outputError: (text, write) => write(escapeControls(reworded(text))) })
    .exitOverride();
}

/** Rewords an error of commander's. Words that a command does not take are often a prompt that begins with its name. */
const reworded = (error: string) =>
  error
    .replace(/^error:/, "covey:")
    .replace(/^covey: too many arguments.*/, "$& If it is a prompt, put it in quotes.")
    .replace(/^covey: unknown command.*/, "$&. Add --help to list the commands. If it is a prompt, put it in quotes.");

/** An option with a fixed list of values. Like the settings, it accepts any letter case. */
const choiceOption = (flags: string, description: string, choices: readonly string[]) =>
  new Option(flags, description).choices(choices).argParser((value) => {
    if (choices.includes(value.toLowerCase())) return value.toLowerCase();
    throw new InvalidArgumentError(`Use one of ${choices.join(", ")}.`);
  });

const limitParser = (kind: keyof BudgetLimits) => (typed: string) => {
  try {
    return { limit: parseLimit(kind, typed) };
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
};
