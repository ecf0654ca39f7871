import { expandGlob } from "../base/glob.ts";
import { citeRule, type Rule } from "../settings/rule.ts";
import { crossesFence, gitCrossesFence, prunesLfsStore, usesStash } from "./fence.ts";
import { CommandFiles } from "./files/command-files.ts";
import type { UserFolders } from "./files/credentials.ts";
import { encodesSecrets } from "./files/encoded-secrets.ts";
import { mentionsProtected } from "./files/protected-folders.ts";
import { quoteCommand } from "./files/read-guard.ts";
import { WriteGuard } from "./files/write-guard.ts";
import type { PathJudge } from "./path-judge.ts";
import { isOfferablePrefix } from "./rules/command-prefixes.ts";
import { allowsCommand, resemblesRule, restrictsLine } from "./rules/command-rules.ts";
import { fileArguments } from "./rules/file-arguments.ts";
import { type Invocation, programOf, type ShellWord } from "./shell/invocation.ts";
import { parseScript, type Script } from "./shell/parse.ts";
import { hasHiddenEffects, isReadOnly } from "./shell/read-only.ts";
import { WorkingDirectories } from "./shell/working-directories.ts";
import {
  type Actor,
  ask,
  deny,
  isAllowRule,
  ONLY_A_PERSON,
  objectionOf,
  strictest,
  USE_AUTO_MODE,
  type Verdict,
} from "./verdict.ts";

const MAX_EXPANSIONS = 500;

/** The text before the first variable or glob is known, and may be enough to tell that a rule applies. */
const knownStartOf = ({ kind, text }: ShellWord) => (kind === "literal" ? text : text.replace(/[$`*?[{].*/s, "x"));

/** Decides whether an agent may run a shell command line, from the commands in it and the files that they touch. */
export class CommandJudge {
  constructor(
    private readonly actor: Actor,
    private readonly rules: readonly Rule[],
    private readonly folders: UserFolders,
    private readonly paths: PathJudge,
  ) {}

  /** `isAllowed`: an allow rule covers the whole tool. */
  commandLine(source: string, isAllowed: boolean): Verdict {
    const script = parseScript(source);
    if (!script) {
      const askOrDeny = this.actor.mode === "plan" ? deny : ask;
      return askOrDeny("the command cannot be parsed", "No flag allows this: correct its syntax");
    }
    const directories = new WorkingDirectories(script, this.actor.cwd, this.folders.userHome);
    const allCommands = [...script.commands, ...script.indirect];
    const named = [...script.reads, ...allCommands.flatMap(fileArguments)];
    const verdict = strictest([
      this.#checkFiles(new CommandFiles(script, directories, this.folders), isAllowed),
      ...allCommands.flatMap((command) => [
        this.#checkCommandRules(command),
        gitCrossesFence(this.actor, command, directories, this.folders.userHome),
        usesStash(this.actor, command),
        prunesLfsStore(this.actor, command),
      ]),
      ...this.rules.filter((rule) => restrictsLine(rule, source)).map(objectionOf),
      this.actor.fence && !directories.isComplete
        ? ask("the command has too many loops or calls to tell where it writes", "Split it into shorter commands")
        : null,
      ...script.writes.map((target) =>
        this.#reliesOnSandbox
          ? this.#checkSandboxedRedirection(target, directories.of(target))
          : this.#checkRedirection(target, directories.of(target), source),
      ),
      this.#checkFileArguments(named, directories),
      encodesSecrets(script, directories, this.actor.cwd, this.folders.userHome),
      this.#checkMode(script, directories, isAllowed),
    ]);
    return isAllowed ? verdict : this.#withLosses(verdict, script);
  }

  /** The mode lets a command run unasked, because the sandbox limits what it can do. */
  get #reliesOnSandbox(): boolean {
    return Boolean(this.actor.isSandboxed) && this.actor.mode !== "ask";
  }

  /** Marks an objection to something that the sandbox would block even if the user approved it. */
  #needsOutside(verdict: Verdict): Verdict {
    return this.actor.isSandboxed && verdict?.decision === "ask" ? { ...verdict, leavesSandbox: true } : verdict;
  }

  #hasAllowRule(command: Invocation): boolean {
    return this.rules.some((rule) => isAllowRule(rule) && rule.command && allowsCommand(rule, command));
  }

  /** A user who accepts the offer of a rule for `git push` has not agreed to `git push --force`. */
  #mayCauseLosses(command: Invocation): boolean {
    return this.rules.some(
      (rule) =>
        isAllowRule(rule) &&
        rule.command &&
        allowsCommand(rule, command) &&
        (rule.isPattern || !isOfferablePrefix(rule.command)),
    );
  }

  /** Adds what no checkpoint could restore to the reason, so that an approval for another cause does not hide it. */
  #withLosses(verdict: Verdict, { commands }: Script): Verdict {
    const losses = this.actor.losses?.filter(({ command }) => !this.#mayCauseLosses(command)) ?? [];
    if (losses.length === 0 || verdict?.decision === "deny") return verdict;
    // A rule for `xargs rm` or `sh -c` also covers what that command runs.
    const unruled = commands.filter((command) => !this.#mayCauseLosses(command));
    if (unruled.length < commands.length && unruled.every((command) => isReadOnly(command, true))) return verdict;
    const reasons = losses.map(({ command, what }) => `${quoteCommand(command)} may ${what}`);
    const reason = [...new Set([verdict?.reason ?? [], reasons].flat())].join(", and ");
    const remedy = `${USE_AUTO_MODE}, as would an allow rule in permissions.rules that names the command with its options`;
    return { ...(verdict ?? ask(reason, remedy)), reason };
  }

  #checkCommandRules(command: Invocation): Verdict {
    const verdicts = this.rules.map((rule) => {
      const match = rule.command && !isAllowRule(rule) ? resemblesRule(command, rule.command, rule.isPattern) : "no";
      if (match !== "maybe") return match === "yes" ? objectionOf(rule) : null;
      return ask(`the command may turn out to match the rule ${citeRule(rule)}`, "Write it without variables");
    });
    return strictest(verdicts);
  }

  #checkRedirection(target: ShellWord, directories: (string | null)[], source: string): Verdict {
    const start = knownStartOf(target);
    const verdicts = directories.flatMap((directory) => {
      const from = /^(\/|~\/)/.test(start) ? this.actor.cwd : directory;
      const known = this.paths.write(this.paths.locationOf(from ?? this.actor.cwd, start), false);
      if (from && target.kind === "literal" && !/^~[^/]/.test(start)) return known;
      const reason = `the file that ${target.text} names is known only at run time`;
      if (target.kind === "glob" || mentionsProtected(source)) return [known, ask(reason, "Write the path out")];
      return [known, this.actor.mode === "auto" ? null : ask(reason, USE_AUTO_MODE)];
    });
    return strictest(verdicts);
  }

  /** The mode objects only if it is certain where the write lands. Otherwise the sandbox decides when it runs. */
  #checkSandboxedRedirection(target: ShellWord, directories: (string | null)[]): Verdict {
    const { actor, paths } = this;
    const start = knownStartOf(target);
    const from = /^(\/|~\/)/.test(start) ? [actor.cwd] : directories;
    const isCertain = from.length === 1 && from[0] && !/^([$`]|~[^/])/.test(target.text);
    const verdicts = from.flatMap((directory) => {
      const location = paths.locationOf(directory ?? actor.cwd, start);
      const byRules = paths.rules.matching(location, "write").map(objectionOf);
      if (location.named.startsWith("/dev/") || actor.isPrivatePath?.(location.physical)) return byRules;
      if (!isCertain) return [...byRules, crossesFence(actor, location.physical)];
      return [...byRules, this.#needsOutside(paths.writeWithoutRestrictions(location))];
    });
    const mayBeProtected = target.kind !== "literal" && mentionsProtected(target.text);
    const reason = `${target.text} may name a protected file`;
    return strictest([...verdicts, mayBeProtected ? this.#needsOutside(ask(reason, ONLY_A_PERSON)) : null]);
  }

  /** Applies the rules on reading to a command's file arguments, so that `cat .env` is no way round them. */
  #checkFileArguments(words: ShellWord[], directories: WorkingDirectories): Verdict {
    if (!this.paths.rules.restricts("read")) return null;
    const locations = words.flatMap((word) =>
      directories.of(word).flatMap((directory) => {
        const from = directory ?? this.actor.cwd;
        const paths = word.kind === "glob" ? expandGlob(from, word.text, MAX_EXPANSIONS) : [word.text];
        return paths.map((path) => this.paths.locationOf(from, path));
      }),
    );
    return strictest(locations.map((location) => this.paths.read(location)));
  }

  /** Objects to a line that the mode does not let run, unless allow rules cover it or it provably only reads. */
  #checkMode(script: Script, directories: WorkingDirectories, isAllowed: boolean): Verdict {
    const { mode, cwd, whyUnconfined, whyGitMayRunPrograms } = this.actor;
    if (this.#reliesOnSandbox) return null;
    const mustOnlyRead = mode === "plan" || whyUnconfined !== undefined;
    if ((mode === "auto" || isAllowed) && !mustOnlyRead) return null;
    const isInOwnDirectory = ([name]: Invocation) =>
      !whyGitMayRunPrograms && directories.of(name).every((directory) => directory === cwd);
    const rules = mode === "plan" ? [] : this.rules.filter(isAllowRule);
    // A rule that allows `git status` does not allow the programs that a repository's settings make git run.
    const isUnsafeGit = (command: Invocation) => whyGitMayRunPrograms !== undefined && programOf(command) === "git";
    const hasRule = (command: Invocation) =>
      rules.some((rule) => rule.command && allowsCommand(rule, command)) &&
      !isUnsafeGit(command) &&
      (!mustOnlyRead || isReadOnly(command, isInOwnDirectory(command)));
    // Redirecting output makes a read-only command a writer. Redirections are accepted only if a rule allows one of the
    // line's commands.
    const allowsReadOnly =
      script.commands.some(hasRule) || ((mode !== "ask" || isAllowed) && script.writes.length === 0);
    const unapproved = script.commands.find(
      (command) => !hasRule(command) && !(allowsReadOnly && isReadOnly(command, isInOwnDirectory(command))),
    );
    if (!unapproved && !hasHiddenEffects(script) && (allowsReadOnly || script.writes.length === 0)) return null;

    const what = unapproved ? quoteCommand(unapproved) : "the command";
    const why = unapproved && isUnsafeGit(unapproved) ? `: ${whyGitMayRunPrograms}` : "";
    if (mode === "plan")
      return deny(`plan mode is read-only, and ${what} is not known to be read-only${why}`, USE_AUTO_MODE);
    const reason = mode === "ask" ? `${what} needs approval in ask mode` : `${what} is not known to be read-only${why}`;
    // In ask mode a read-only command also gets this far. Another mode or a rule would allow it, even with no sandbox.
    const onlyReads =
      !hasHiddenEffects(script) && script.commands.every((command) => isReadOnly(command, isInOwnDirectory(command)));
    if (whyUnconfined && !onlyReads)
      return ask(
        `${reason}, and no sandbox keeps this read-only role from writing, as ${whyUnconfined}`,
        "No flag or rule allows this: it needs a working sandbox, or a role that may write",
      );
    return ask(reason, why ? USE_AUTO_MODE : `${USE_AUTO_MODE}, as would an allow rule in permissions.rules`);
  }

  /** Applies the guards on credentials and auto-run files, and the path rules, to the files that the line touches. */
  #checkFiles(files: CommandFiles, isAllowed: boolean): Verdict {
    const { mode } = this.actor;
    const readGuard = this.paths.newReadGuard();
    const guardVerdict = strictest([
      new WriteGuard(this.actor, this.folders, readGuard).command(files),
      readGuard.command(files),
    ]);
    const restrictions = readGuard.restrictionsOn(files).map(({ rule, remedy }) => {
      const objection = objectionOf(rule);
      return objection && remedy ? { ...objection, remedy } : objection;
    });
    const changed = this.paths.rules.restricts("write")
      ? [...files.writes, ...files.copiedInside, ...files.removals]
      : [];
    const writeRules = changed.flatMap(({ from, path }) =>
      this.paths.rules.matching(readGuard.links.locationOf(from, path), "write"),
    );
    // The sandbox hides credentials, whichever path leads to them.
    const unknownReader = (this.#reliesOnSandbox ? [] : [...files.runTimeReaders, ...readGuard.unsearched]).find(
      (command) => mode === "plan" || (mode !== "auto" && !isAllowed && !this.#hasAllowRule(command)),
    );
    const reason = unknownReader && `the files that ${quoteCommand(unknownReader)} prints are known only at run time`;
    return strictest([
      this.#needsOutside(guardVerdict),
      ...restrictions,
      ...writeRules.map(objectionOf),
      reason ? ask(reason, `Write the paths out. ${USE_AUTO_MODE}`) : null,
    ]);
  }
}
