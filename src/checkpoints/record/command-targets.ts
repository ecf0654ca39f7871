import { basename, dirname, join, relative, resolve } from "node:path";
import { isInside, physicalPath } from "../../base/paths.ts";
import { wordSet } from "../../base/text.ts";
import { CommandFiles, type NamedPath } from "../../policy/files/command-files.ts";
import type { UserFolders } from "../../policy/files/credentials.ts";
import { isKnown } from "../../policy/shell/expansion.ts";
import { type Invocation, isOption, programOf, type ShellWord } from "../../policy/shell/invocation.ts";
import { parseScript } from "../../policy/shell/parse.ts";
import { hasHiddenEffects, isReadOnly } from "../../policy/shell/read-only.ts";
import { WorkingDirectories } from "../../policy/shell/working-directories.ts";
import { type RawPath, toRaw } from "../../workspace/git/raw-path.ts";

/** What a command's text tells of the files that it will change, as paths relative to the root. */
export interface CommandTargets {
  written: RawPath[];
  removed: RawPath[];
  /** The folders that `mkdir` and `rmdir` name. They change no file. */
  folders?: RawPath[];
  /** Whether it provably changes no other file. */
  isComplete: boolean;
}

export const ANY_FILE: CommandTargets = { written: [], removed: [], isComplete: false };

/** These change only the files that their arguments name. */
const PLAIN_WRITERS = wordSet("chmod cp exit ln mkdir mv rm rmdir sed set tee touch truncate unlink");

const MAKES_BACKUP = /^(-[a-zA-Z]*[bS]|--(backup|suffix))/;
/** The arguments with which they change others too: a backup, or sed's script file and its `w` and `e` commands. */
const WRITES_MORE: Record<string, RegExp> = {
  cp: MAKES_BACKUP,
  ln: MAKES_BACKUP,
  mv: MAKES_BACKUP,
  sed: /^(-[a-zA-Z]*(i.|f)|--(in-place=|file))|(^|[^a-zA-Z-])[gIp]*[weW](\s|;|$)/,
};

const CHANGES_PACKAGES = /^(i|install|add|remove|rm|uninstall|update|up|upgrade|dedupe|get|mod|lock|sync)$/;
const PACKAGE_FILES: [programs: ReadonlySet<string>, files: string][] = [
  [wordSet("npm pnpm yarn bun"), "package.json package-lock.json pnpm-lock.yaml yarn.lock bun.lock"],
  [wordSet("uv poetry"), "pyproject.toml uv.lock poetry.lock"],
  [wordSet("cargo"), "Cargo.toml Cargo.lock"],
  [wordSet("go"), "go.mod go.sum"],
  [wordSet("bundle"), "Gemfile Gemfile.lock"],
];

export function targetsOf(command: string, place: { root: string; cwd: string }, folders: UserFolders): CommandTargets {
  const script = parseScript(command);
  if (!script) return ANY_FILE;
  const directories = new WorkingDirectories(script, place.cwd, folders.userHome);
  const files = new CommandFiles(script, directories, folders);
  const commands = [...script.commands, ...script.indirect];
  const packageFiles = commands.flatMap((invocation) =>
    packageFilesOf(invocation).flatMap((path) =>
      [place.root, ...directories.of(invocation[0])].flatMap((from) => (from ? { from, path } : [])),
    ),
  );
  const namedFolders = commands
    .filter((invocation) => /^(mk|rm)dir$/.test(programOf(invocation)))
    .flatMap(([name, ...args]) =>
      args.flatMap((word) => (isOption(word) ? [] : files.scopes[0]?.pathsOf(word, name)) ?? []),
    );
  const isPlain = (invocation: Invocation) => isReadOnly(invocation, true) || writesOnlyWhatItNames(invocation);
  const arePathsKnown = [...files.writes, ...files.removals].every(({ from, path }) => isKnown(resolve(from, path)));
  const areAllPlain = commands.every(isPlain) && script.writes.every(isSpelledOut);
  return {
    written: pathsInside(place.root, [...files.writes, ...packageFiles]),
    removed: pathsInside(place.root, files.removals),
    folders: pathsInside(place.root, namedFolders),
    isComplete: !hasHiddenEffects(script) && directories.isComplete && arePathsKnown && areAllPlain,
  };
}

/** The policy does not expand every variable or brace, such as `{1..3}`, so it may not list all their files. */
const isSpelledOut = ({ kind, text }: ShellWord) => kind !== "dynamic" && !/\{.*(,|\.\.).*\}/.test(text);

function writesOnlyWhatItNames(invocation: Invocation): boolean {
  const program = programOf(invocation);
  const writesMore = WRITES_MORE[program];
  return PLAIN_WRITERS.has(program) && invocation.every((word) => isSpelledOut(word) && !writesMore?.test(word.text));
}

function packageFilesOf(invocation: Invocation): string[] {
  const [, files] = PACKAGE_FILES.find(([programs]) => programs.has(programOf(invocation))) ?? [];
  return files && invocation.some(({ text }) => CHANGES_PACKAGES.test(text)) ? files.split(" ") : [];
}

/** A path that is a link counts twice, since some programs replace the link and others write to its target. */
function pathsInside(root: string, named: readonly NamedPath[]): RawPath[] {
  const paths = named.flatMap(({ from, path }) => [
    physicalPath(from, path),
    join(physicalPath(from, dirname(path)), basename(path)),
  ]);
  return [...new Set(paths)].filter((path) => isInside(root, path)).map((path) => toRaw(relative(root, path)));
}
