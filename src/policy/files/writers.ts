// The files that a command's arguments show it to write or remove. Redirections are not handled here.
import { GetoptArguments, ownWordsOf } from "../shell/getopt.ts";
import { commandsRunBy, type Invocation, isOption, programOf, type ShellWord } from "../shell/invocation.ts";
import { tarArguments } from "./readers.ts";

export interface CommandWrites {
  files?: ShellWord[];
  removed?: ShellWord[];
  /** The sources are copied to the target, or into it if it is a folder. */
  copy?: { sources: ShellWord[]; target: ShellWord };
}

const literal = (text: string): ShellWord => ({ text, kind: "literal" });

/** By program, the options that name its output. */
const OUTPUT_OPTIONS = new Map([
  ["curl", "-o --output --output-dir"],
  ["wget", "-O --output-document -P --directory-prefix"],
  ["sort", "-o --output"],
  ["unzip", "-d"],
]);

/** Git's settings whose value is a program, or leads to one. */
const RUNS_PROGRAM =
  /^(core\.(hookspath|fsmonitor|sshcommand|pager|askpass)|(alias|pager|filter|include|includeif)\..*|diff\.external|.*\.(textconv|command|driver|helper|program|editor))$/i;

export function writesOf(command: Invocation): CommandWrites {
  const [program, words] = [programOf(command), ownWordsOf(command)];
  const output = OUTPUT_OPTIONS.get(program);
  if (output) return download(program, new GetoptArguments(words, output), output);
  switch (program) {
    case "cp":
    case "mv":
    case "ln":
    case "install":
      return copy(program, new GetoptArguments(words, "-t --target-directory -m --mode -o -g -S"));
    case "rsync":
    case "scp":
      return copy(
        program,
        new GetoptArguments(words, `--exclude --include ${program === "scp" ? "-i -P -o" : "-e -f"}`),
      );
    case "touch":
    case "truncate":
    case "chmod":
    case "chown":
    case "sponge":
      return { files: new GetoptArguments(words, "--reference").operands };
    case "patch":
      return { files: new GetoptArguments(words, "-i --input").operands.slice(0, 1) };
    case "rm":
    case "unlink":
    case "shred":
      return { removed: new GetoptArguments(words).operands };
    case "sed":
    case "gsed":
    case "perl":
    case "ruby":
    case "yq":
      return editInPlace(new GetoptArguments(words, "-e --expression -f --file"));
    case "awk":
    case "gawk": {
      const args = new GetoptArguments(words, "-i -v -F");
      return { files: args.valuesOf("-i").some(({ text }) => text === "inplace") ? args.operands.slice(1) : [] };
    }
    case "find": {
      const editsMatches = commandsRunBy(command).some((inner) => writesOf(inner).files?.length);
      const [, ...rest] = command;
      return { files: editsMatches ? rest.slice(0, rest.findIndex(isOption)) : [] };
    }
    case "dd":
      return {
        files: words.flatMap((word) => (word.text.startsWith("of=") ? { ...word, text: word.text.slice(3) } : [])),
      };
    case "tar": {
      const args = tarArguments(words);
      if (args.has("-x --extract")) return { files: [...args.valuesOf("-C --directory"), ...args.operands] };
      return { files: args.has("-c --create") ? args.valuesOf("-f --file") : [] };
    }
    case "crontab":
      return { files: new GetoptArguments(words).has("-l") ? [] : [literal("/var/spool/cron")] };
    case "git":
      return git(words);
    default:
      return {};
  }
}

function download(program: string, args: GetoptArguments, output: string): CommandWrites {
  const files = args.valuesOf(output);
  const keepsName = program === "curl" ? args.has("-O --remote-name") : program === "wget" && files.length === 0;
  return { files, copy: keepsName ? { sources: args.operands, target: literal(".") } : undefined };
}

function copy(program: string, args: GetoptArguments): CommandWrites {
  const { operands } = args;
  const [folder] = args.valuesOf("-t --target-directory");
  const hasNoTarget = program === "ln" && operands.length === 1;
  const target = folder ?? (hasNoTarget ? literal(".") : operands.at(-1));
  const sources = folder || hasNoTarget ? operands : operands.slice(0, -1);
  if (!target) return {};
  // A link's source counts as written, since it can then be written under the link's name.
  return {
    copy: { sources, target },
    files: program === "ln" ? sources : [],
    removed: program === "mv" ? sources : [],
  };
}

function editInPlace(args: GetoptArguments): CommandWrites {
  if (!args.has("-i --in-place --inplace")) return {};
  // BSD's -i takes a suffix, often an empty one.
  const operands = args.operands.filter(({ text }) => text !== "");
  return { files: args.has("-e --expression -f --file") || operands.length === 1 ? operands : operands.slice(1) };
}

function git(words: ShellWord[]): CommandWrites {
  const args = new GetoptArguments(words, "-c -C -f --file -s --source");
  const [subcommand, ...operands] = args.operands;
  if (subcommand?.text === "mv") return copy("mv", new GetoptArguments(words.slice(words.indexOf(subcommand) + 1)));
  // Only files taken from another commit count as written. Discarding uncommitted changes needs no approval.
  if (subcommand?.text === "restore") return { files: args.has("-s --source") ? operands : [] };
  if (subcommand?.text === "checkout")
    return { files: /^(-|HEAD$)/.test(words[words.indexOf(subcommand) + 1]?.text ?? "") ? [] : operands.slice(1) };
  const reads = args.has("-l --list --get --get-all --get-regexp") || /^(get|list)$/.test(operands[0]?.text ?? "");
  if (subcommand?.text !== "config" || reads || (operands.length < 2 && !args.has("--unset-all"))) return {};
  if (args.has("--global --system")) return { files: [literal("~/.gitconfig")] };
  const namesProgram = operands.slice(0, -1).some(({ text }) => RUNS_PROGRAM.test(text));
  return { files: namesProgram ? [literal(".git/config")] : args.valuesOf("-f --file") };
}
