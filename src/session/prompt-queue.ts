import { Mutex } from "../base/async.ts";
import type { GivenFile } from "../contract/sessions.ts";
import { type MomentHandlers, textsOf, throwIfBlocked } from "../environment/moments.ts";
import type { Attachment } from "../store/inbox.ts";
import type { Store } from "../store/store.ts";
import type { Tree } from "../tree/tree.ts";
import { CommandAttachments } from "./command-attachments.ts";

/** Delivers the user's prompts to the main agent in order, after extensions' `prompt` handlers have run on each. */
export class PromptQueue {
  readonly #mutex = new Mutex();
  /**
   * Context from `sessionStart` handlers. It is stored with the first prompt, so that a session without prompts stays
   * empty.
   */
  #startContext: string[] = [];
  readonly #pending = new Map<AbortController, string>();
  /** The piped input of each run in progress. */
  readonly #piped: string[] = [];
  readonly #commandAttachments = new CommandAttachments();

  constructor(
    private readonly parts: {
      store: Store;
      tree: Tree;
      moments: MomentHandlers;
      closed: AbortSignal;
      prepare(prompt: string): Promise<void>;
      /** Reads the files that the prompt names. */
      attach(prompt: string, given: readonly GivenFile[]): Promise<Attachment[]>;
    },
  ) {}

  async begin(source: "startup" | "resume" | "clear"): Promise<void> {
    this.#startContext = textsOf(
      await this.parts.moments.dispatch("sessionStart", { source }, this.#dispatchOptions),
      "context",
    );
  }

  /**
   * Rejects if an extension blocks the prompt. A prompt that is withdrawn in the meantime is not stored. Only the files
   * that `ownWords` names are attached, so leave out of it what a program has printed.
   */
  async send(text: string, ownWords = text, files: readonly GivenFile[] = []): Promise<void> {
    const { moments, closed, prepare, attach } = this.parts;
    const typed = this.#piped.reduce(without, ownWords);
    const withdrawal = new AbortController();
    const signal = AbortSignal.any([closed, withdrawal.signal]);
    this.#pending.set(withdrawal, text);
    const isStored = await this.#mutex
      .run(signal, async () => {
        await prepare(text);
        const answers = await moments.dispatch("prompt", { text, typed }, { ...this.#dispatchOptions, signal });
        signal.throwIfAborted();
        throwIfBlocked(answers, "The prompt");
        const attachments = await attach(typed, files);
        signal.throwIfAborted();
        this.#pending.delete(withdrawal);
        this.#store(text, attachments, textsOf(answers, "context"));
        return true;
      })
      .catch((error) => (signal.aborted ? false : Promise.reject(error)))
      .finally(() => this.#pending.delete(withdrawal));
    if (!isStored && closed.aborted) throw new Error("The session was closed before it got the prompt.");
  }

  /** As `send`, for a slash command's prompt, which also gets the files that came with the command. */
  sendForCommand(text: string, ownWords = text, files: readonly GivenFile[] = []): Promise<void> {
    return this.send(text, ownWords, [...this.#commandAttachments.take(), ...files]);
  }

  /** Runs a slash command. `files` is emptied if the command sends a prompt. */
  withCommandsFiles<T>(files: GivenFile[], command: () => Promise<T>): Promise<T> {
    return this.#commandAttachments.during(files, command);
  }

  /** Runs `work`, whose prompts may hold this piped input. It is data, such as a diff, so it attaches no file. */
  withPipedText<T>(piped: string, work: () => Promise<T>): Promise<T> {
    this.#piped.push(piped);
    return work().finally(() => this.#piped.splice(this.#piped.indexOf(piped), 1));
  }

  /** Runs `work` once the prompts sent so far are stored. Later prompts wait until it has ended. */
  whileHeld<T>(work: () => Promise<T>): Promise<T> {
    return this.#mutex.run(this.parts.closed, work);
  }

  #store(text: string, attachments: Attachment[], contexts: readonly string[]): void {
    const { store, tree } = this.parts;
    const tell = (context: string, isForNextPrompt?: true) =>
      context && store.inbox.post(tree.main.id, null, { kind: "notice", text: `[${context}]`, isForNextPrompt });
    store.transaction(() => {
      for (const context of this.#startContext.splice(0)) tell(context);
      for (const context of contexts) tell(context, true);
      tree.prompt(text, attachments);
    });
  }

  /** Runs `work`, which makes a prompt of the command `line`. Resolves with `undefined` if the line is withdrawn. */
  whileWithdrawable<T>(line: string, work: (signal: AbortSignal) => Promise<T>): Promise<T | undefined> {
    const withdrawal = new AbortController();
    const signal = AbortSignal.any([this.parts.closed, withdrawal.signal]);
    this.#pending.set(withdrawal, line);
    return work(signal)
      .catch((error) => (signal.aborted ? undefined : Promise.reject(error)))
      .finally(() => this.#pending.delete(withdrawal));
  }

  /** Cancels the prompts that are not stored yet, and returns their texts. */
  withdraw(): string[] {
    for (const withdrawal of this.#pending.keys()) withdrawal.abort();
    return [...this.#pending.values()];
  }

  get #dispatchOptions() {
    return { cwd: this.parts.tree.main.spec.cwd, signal: this.parts.closed };
  }
}

/** A slash command may have put the piped text anywhere in its prompt. */
function without(prompt: string, piped: string): string {
  const at = piped ? prompt.lastIndexOf(piped) : -1;
  return at < 0 ? prompt : `${prompt.slice(0, at)}\n${prompt.slice(at + piped.length)}`;
}
