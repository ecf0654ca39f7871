import { UsageError } from "../base/errors.ts";
import { checkLimit, LIMITS } from "../base/limits.ts";
import type { CommandContext, CommandOutput } from "../commands/command.ts";
import { isCommand, runCommand } from "../commands/registry.ts";
import type { GivenFile, RunResult } from "../contract/sessions.ts";
import type { MomentHandlers } from "../environment/moments.ts";
import type { Refusals } from "../environment/refusals.ts";
import type { AgentRecord } from "../store/agents.ts";
import type { RunEnding } from "../store/sessions.ts";
import type { SessionBranch } from "../workspace/branch/session-branch.ts";
import type { JobTracker } from "./job-tracker.ts";
import type { PromptQueue } from "./prompt-queue.ts";
import type { RunChanges } from "./run-changes.ts";
import { resultOf } from "./run-endings.ts";

export function checkPrompt(text: string): void {
  if (typeof text !== "string") throw new TypeError("A prompt must be text.");
  if (!text.trim()) throw new UsageError('The prompt is empty. Try: covey -p "Explain this project"');
  checkLimit(LIMITS.prompt, text);
}

export interface RunOptions {
  recover?: boolean;
  /** Where in the text piped input begins. The files that it names are not attached. */
  pipedFrom?: number;
  /** Attached to a prompt, before the files that its text names. */
  files?: GivenFile[];
  /**
   * Called once the prompt is stored, or with a slash command's output once that has run. The caller may be gone after
   * that, so a key command that fails rejects before.
   */
  onStarted?(output: string): void;
}

export interface RunParts extends CommandContext {
  branch: SessionBranch | null;
  closing: AbortController;
  /** Aborts if the store fails, with the error as its reason. */
  storeFailure: AbortSignal;
  moments: MomentHandlers;
  promptQueue: PromptQueue;
  refusals: Refusals;
}

/** Takes a session's prompts and slash commands to their end, and knows whether any is still in progress. */
export class Runs {
  /** The calls that have not returned. One may be about to start work, or be summing it up, while the tree is quiet. */
  readonly #pendingCalls = new Set<Promise<unknown>>();
  #hasReportedStoreFailure = false;

  constructor(
    private readonly parts: RunParts,
    private readonly jobs: JobTracker,
    private readonly changes: RunChanges,
  ) {}

  /**
   * Takes a prompt or a slash command, and resolves when the whole tree is quiet: the children have ended, and so have
   * the turns that their reports started. With `recover`, interrupted work goes on first, and the text may be empty.
   */
  run(text: string, { recover = false, pipedFrom, onStarted, files }: RunOptions = {}): Promise<RunResult> {
    const { refusals, promptQueue } = this.parts;
    const run = () => refusals.during(() => this.#run(text, recover, { onStarted, files }));
    return this.track(pipedFrom ? promptQueue.withPipedText(text.slice(pipedFrom).trim(), run) : run());
  }

  async #run(text: string, recover: boolean, { onStarted, files }: RunOptions): Promise<RunResult> {
    const { store, tree, preloadKey, promptQueue } = this.parts;
    if (text || !recover) checkPrompt(text);
    this.changes.begin();
    const mainBefore = tree.main;
    const isPrompt = text !== "" && !isCommand(text, this.parts.commands);
    if (recover || !isPrompt || onStarted)
      await preloadKey(mainBefore.spec.driver.model, { isRequired: onStarted !== undefined });
    let output = "";
    if (!this.#isClosing) {
      if (recover) this.#recover();
      const ignoreIfClosing = (error: unknown) => (this.#isClosing ? "" : Promise.reject(error));
      if (isPrompt) await promptQueue.send(text, text, files).catch(ignoreIfClosing);
      else if (text) output = await this.command(text, files).then(({ text }) => text, ignoreIfClosing);
    }
    onStarted?.(output);
    return resultOf(store, this.parts.session, await this.#finishRun(mainBefore, { isPrompt, output }));
  }

  #recover(): void {
    const { tree, lease, authority } = this.parts;
    lease.remember({ mode: authority.mode });
    this.parts.branch?.attributeToLastPrompt(tree.main.id);
    tree.recover();
    this.jobs.noteWork();
  }

  /** Waits until the tree is quiet, and then sums up and commits what was changed. */
  async #finishRun(mainBefore: AgentRecord, { isPrompt = false, output = "" } = {}): Promise<RunEnding> {
    const { tree, emit } = this.parts;
    const reportEnding = await this.jobs.untilEnded();
    // A turn ends with a new outcome, or is cut short in another state. A command such as /model changes neither.
    const mainHadTurn = tree.main.outcome !== mainBefore.outcome || tree.main.state !== mainBefore.state;
    if (output && mainHadTurn) emit({ type: "notice", agent: tree.main.id, text: output });
    const outcome = this.#outcome(mainHadTurn, output);
    if (mainHadTurn && !this.#isClosing) this.parts.branch?.attributeToLastPrompt(tree.main.id);
    const answer = outcome.status === "done" ? outcome.text : "";
    const [changes] = await Promise.all([this.changes.end(), this.#commit(answer)]);
    const ending: RunEnding = { ...outcome, changes };
    if (this.parts.branch) ending.branch = await this.parts.branch.summary();
    // A prompt that started no turn was withdrawn.
    if (isPrompt && !mainHadTurn && ending.status === "done") ending.status = "interrupted";
    reportEnding?.(ending);
    return ending;
  }

  /** Runs a slash command at once, even during a turn. */
  command(line: string, files: readonly GivenFile[] = []): Promise<CommandOutput> {
    const { promptQueue, emit } = this.parts;
    const run = async () => {
      const unused = [...files];
      const output = await promptQueue.withCommandsFiles(unused, () => runCommand(line, this.parts));
      if (unused.length > 0)
        emit({ type: "warning", text: "That command gives the main agent no prompt, so nothing was attached to it." });
      return output;
    };
    this.changes.begin();
    return this.track(this.committing(line, run));
  }

  /**
   * Runs the work of the slash command `line`, and commits its changes on the session's branch, if it has one. A
   * command such as /undo changes files itself, and one such as /workflow starts agents that do.
   */
  async committing<T extends { text: string }>(line: string, work: () => Promise<T>): Promise<T> {
    const { tree, branch } = this.parts;
    if (!branch) return work();
    const wasQuiet = tree.isQuiet;
    if (wasQuiet) await branch.begin(line, { isCommand: true });
    const output = await work();
    // While agents still work, the commit at the end of their run takes the command's changes too.
    if (tree.isQuiet) await branch.finishCommand(line, output.text);
    else if (wasQuiet) this.untilQuiet().catch(() => {});
    return output;
  }

  /** Commits the changes on the session's branch, if it has one, unless agents are at work again. */
  async #commit(answer: string | undefined): Promise<void> {
    if (this.parts.branch && (this.#isClosing || this.parts.tree.isQuiet)) await this.parts.branch.finish(answer);
  }

  /**
   * Resolves when the whole tree is quiet, for example after a command has started work. Rejects if the store has
   * failed.
   */
  async untilQuiet(): Promise<void> {
    await this.track(this.#finishRun(this.jobs.mainBefore));
  }

  /**
   * Call this when an agent changes. Work also starts with no call waiting for its end, as from a message to a teammate
   * or an extension's timer. It is then followed as any job is, so that its ending is stored and notified.
   */
  followWork(): void {
    if (this.#isClosing) return;
    this.jobs.noteWork();
    if (this.#pendingCalls.size > 0 || !this.jobs.isGoingOn) return;
    // Nobody hears of a failure here, so it is left for `close` to report.
    this.#whilePending(this.#finishRun(this.jobs.mainBefore)).catch(() => {});
  }

  /** Whether no agent works and no call is in progress, so that closing the session would cut nothing short. */
  get isIdle(): boolean {
    return this.#pendingCalls.size === 0 && (this.#isClosing || this.parts.tree.isQuiet);
  }

  async untilIdle(): Promise<void> {
    while (!this.isIdle)
      await (this.#pendingCalls.size > 0 ? Promise.allSettled(this.#pendingCalls) : this.untilQuiet());
  }

  /** Throws if the store has failed, unless a call has already rejected with that error. */
  throwUnreportedFailure(): void {
    if (!this.#hasReportedStoreFailure) this.parts.storeFailure.throwIfAborted();
  }

  /**
   * Counts `call` as pending. Also remembers if it rejects with the store's failure, so that `close` does not report
   * that a second time.
   */
  track<T>(call: Promise<T>): Promise<T> {
    return this.#whilePending(
      call.catch((error) => {
        this.#hasReportedStoreFailure ||= error === this.parts.storeFailure.reason;
        throw error;
      }),
    );
  }

  #whilePending<T>(call: Promise<T>): Promise<T> {
    const pending = call.finally(() => {
      this.#pendingCalls.delete(pending);
      if (this.jobs.isGoingOn) this.followWork();
    });
    this.#pendingCalls.add(pending);
    return pending;
  }

  #outcome(mainHadTurn: boolean, output: string): Omit<RunEnding, "changes"> {
    const { tree } = this.parts;
    const outcome = mainHadTurn ? tree.main.outcome : null;
    const { suspension } = tree;
    let status: RunResult["status"] = outcome?.note ? "failed" : "done";
    if (outcome?.state === "stopped") status = "interrupted";
    if (suspension) status = suspension.how.interruptedAs === "paused" ? "failed" : "budget";
    if (this.#isClosing) status = "interrupted";
    return {
      status,
      text: outcome?.answer || output,
      error: status === "failed" || status === "budget" ? (suspension?.message ?? outcome?.note ?? null) : null,
      recoverable: suspension !== null,
      refused: this.parts.refusals.calls,
    };
  }

  get #isClosing(): boolean {
    return this.parts.closing.signal.aborted;
  }
}
