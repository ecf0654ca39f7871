import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { physicalPath } from "../../base/paths.ts";
import { wordSet } from "../../base/text.ts";
import type { ScriptScope } from "../../policy/files/command-files.ts";
import { isKnown } from "../../policy/shell/expansion.ts";
import { GetoptArguments } from "../../policy/shell/getopt.ts";
import { type Invocation, programOf, type ShellWord } from "../../policy/shell/invocation.ts";
import type { Environment } from "../../process/processes.ts";
import { Git } from "../../workspace/git/git.ts";
import { NO_FETCHING } from "../../workspace/git/programs.ts";
import { fromRaw } from "../../workspace/git/raw-path.ts";

const OPTIONS_WITH_VALUE = wordSet("-C -c --git-dir --work-tree --namespace --config-env --attr-source");
/** An alias cannot take the name of a built-in subcommand, so git need not be asked about these. */
const COMMON_SUBCOMMANDS =
  wordSet(`add am apply bisect blame branch checkout cherry-pick clean clone commit config diff fetch gc grep init log
  ls-files merge mv pull push rebase reflog remote reset restore rev-parse revert rm show stash status submodule switch
  tag update-ref worktree`);

/** One git command of a command line, in one of the directories in which it may run. */
export class GitCall {
  private constructor(
    readonly command: Invocation,
    /** Where it runs, after `-C`. It may have an unknown part. */
    readonly directory: string,
    readonly subcommand: string,
    private readonly words: readonly ShellWord[],
    private readonly env: Environment,
  ) {}

  static async allIn(scopes: readonly ScriptScope[], env: Environment): Promise<GitCall[]> {
    const calls: GitCall[] = [];
    for (const scope of scopes)
      for (const command of [...scope.script.commands, ...scope.script.indirect])
        if (programOf(command) === "git") calls.push(...(await GitCall.#allOf(command, scope, env)));
    return calls;
  }

  static async #allOf(command: Invocation, scope: ScriptScope, env: Environment): Promise<GitCall[]> {
    let directories = scope.directoriesOf(command[0]);
    let at = 1;
    for (; command[at]?.text.startsWith("-"); at++) {
      const option = command[at]?.text ?? "";
      const value = OPTIONS_WITH_VALUE.has(option) ? command[++at] : undefined;
      if (option === "-C" && value)
        directories = directories.flatMap((from) => scope.values.of(value, from).map((to) => physicalPath(from, to)));
    }
    const [subcommand, ...words] = command.slice(at);
    const calls = directories.map((directory) => new GitCall(command, directory, subcommand?.text ?? "", words, env));
    return Promise.all(calls.map((call) => call.#withAliasExpanded()));
  }

  arguments(optionsWithValue?: string): GetoptArguments {
    return new GetoptArguments(this.words, optionsWithValue);
  }

  /** Whether the arguments end with `--` and paths. */
  get namesPaths(): boolean {
    return this.words.slice(0, -1).some(({ text }) => text === "--");
  }

  /** The output of a git command that only reads and runs no program of the repository's. `null` if it fails. */
  async query(...args: string[]): Promise<string | null> {
    let directory = this.directory;
    while (!existsSync(directory)) directory = dirname(directory);
    const env = { ...NO_FETCHING, LC_ALL: "C", GIT_LITERAL_PATHSPECS: "0" };
    const running = Git.discoverFrom(directory, this.env).runTrimmed(args, { env, config: ["core.quotePath=false"] });
    return running.then(fromRaw, () => null);
  }

  /** Whether the ref exists, or may: its name or its repository can be known only at run time. */
  async mayHave(prefix: string, name: ShellWord | undefined): Promise<boolean> {
    if (name?.kind !== "literal" || name.text.includes("{}") || !isKnown(this.directory)) return true;
    const ref = name.text.startsWith("@") || name.text === "-" ? "HEAD" : prefix + name.text;
    return (await this.query("rev-parse", "--verify", "--quiet", "--end-of-options", ref)) !== null;
  }

  async #withAliasExpanded(): Promise<GitCall> {
    if (COMMON_SUBCOMMANDS.has(this.subcommand) || !/^[\w-]+$/.test(this.subcommand)) return this;
    const alias = await this.query("config", "--get", `alias.${this.subcommand}`);
    const [subcommand, ...texts] = alias?.replace(/^!\s*git\s+/, "").split(/\s+/) ?? [];
    const words = texts.map((text): ShellWord => ({ text, kind: "literal" }));
    return subcommand
      ? new GitCall(this.command, this.directory, subcommand, [...words, ...this.words], this.env)
      : this;
  }
}
