import { messageOf } from "../base/errors.ts";
import { count, oneLine } from "../base/text.ts";
import type { ChangeHistory } from "../checkpoints/change-history.ts";
import type { CheckpointSelector, Selection } from "../checkpoints/selection.ts";
import type { UndoResult } from "../contract/changes.ts";
import type { RewindChoices } from "../contract/front.ts";
import { callsOf, type Message } from "../model/messages.ts";
import type { Checkpoint } from "../store/checkpoints.ts";
import type { StoredMessage } from "../store/conversations.ts";
import { StoreError } from "../store/database.ts";
import type { Store } from "../store/store.ts";
import type { Job } from "../tools/shell/shell-job.ts";
import type { Tree } from "../tree/tree.ts";
import { isKeptPart, type KeptPart, keptParts, withFileCounts } from "./choices.ts";
import { stateToKeep, switchToBefore, switchToKept } from "./switches.ts";
import { Timeline } from "./timeline.ts";

const MAX_QUOTED_PROMPT = 60;
const MAX_LISTED_PROMPT = 200;

export interface RewindServices {
  session: string;
  store: Store;
  tree: Tree;
  history: ChangeHistory;
  /** `whileHeld` starts after the prompts that were sent before it are stored, and later ones wait for it. */
  promptQueue: { whileHeld<T>(work: () => Promise<T>): Promise<T> };
  /** Each live agent's background commands. */
  jobs(): [agent: string, jobs: readonly Job[]][];
}

/** Moves a session's conversation and files together, to before a prompt or back to a part that was left. */
export class Rewinder {
  constructor(private readonly services: RewindServices) {}

  async choices(): Promise<RewindChoices> {
    const { store, history } = this.services;
    const { certain } = (await history.selector()).where(() => true);
    const timeline = this.#timeline();
    const shorten = (text: string) => oneLine(text, MAX_LISTED_PROMPT);
    return {
      prompts: withFileCounts(timeline.prompts, certain).map(({ text, files }) => ({ text: shorten(text), files })),
      kept: keptParts(store, timeline, this.#checkpoints()).map((part) => ({
        text: shorten(this.#lastPromptOf(part)),
      })),
    };
  }

  /** Goes back to before the nth last prompt, and resolves with that prompt's text too. */
  rewind(n: number): Promise<UndoResult & { prompt: string }> {
    const { store, history, promptQueue } = this.services;
    return promptQueue.whileHeld(async () => {
      const { prompts } = this.#timeline();
      const prompt = prompts.at(-n);
      if (prompts.length === 0) throw new Error("There is nothing to rewind: the conversation has no prompt.");
      if (!prompt) throw new Error(`The conversation has only ${count(prompts.length, "prompt")} to rewind.`);
      const quoted = describePrompt(prompt.text);
      const label = n === 1 ? quoted : `the last ${n} prompts`;
      const choose = (selector: CheckpointSelector) =>
        selector.where((checkpoint) => (checkpoint.prompt ?? 0) >= prompt.id);
      // Stopped work does not start again, so it is not stopped for a rewind that cannot happen.
      if (this.#isAnythingRunning) await history.refuseCollisions(label, choose);

      const result = await this.#withAgentsStopped(async (timeline) => {
        await this.#stopJobsStartedIn(timeline.splitAt(prompt.id)[1]);
        return history.takeBack((selector) => {
          const checkpoints = this.#checkpoints();
          return {
            ...choose(selector),
            kind: "undo",
            label,
            headline: `Rewound to before ${quoted}`,
            kept: stateToKeep(store, timeline, checkpoints),
            conversationSwitch: switchToBefore(store, timeline, prompt.id, checkpoints),
          };
        });
      });
      return { ...result, text: `${result.text}\n/redo returns to the later part.`, prompt: prompt.text };
    });
  }

  /** Returns to the nth newest part that was left. */
  returnTo(n: number): Promise<UndoResult> {
    return this.services.promptQueue.whileHeld(() => {
      const parts = keptParts(this.services.store, this.#timeline(), this.#checkpoints());
      const part = parts[n - 1];
      if (parts.length === 0) throw new Error("There is nothing to return to: no rewind has left a part behind.");
      if (!part) throw new Error(`There is only ${count(parts.length, "part")} to return to. See /rewind --list.`);
      return this.#return(part);
    });
  }

  /** Restores what was last taken back, with its conversation if a rewind took it back. */
  redo(): Promise<UndoResult> {
    const { history, promptQueue } = this.services;
    return promptQueue.whileHeld(async () => {
      const { lastUndo } = await history.selector();
      return isKeptPart(lastUndo) ? this.#return(lastUndo) : history.redo();
    });
  }

  async #return(part: KeptPart): Promise<UndoResult> {
    const { store, history } = this.services;
    const { number, kept } = part;
    const newWorkIn = (selector: CheckpointSelector) => selector.where((checkpoint) => checkpoint.number > number);
    if (this.#isAnythingRunning)
      await history.refuseCollisions("the work since the rewind", (selector) =>
        changesSince(part, this.#checkpoints(), newWorkIn(selector)),
      );
    return this.#withAgentsStopped(async (timeline) => {
      const target = Timeline.kept(store, timeline.agent, kept);
      const shared = new Set(target.messages.map(({ id }) => id));
      await this.#stopJobsStartedIn(timeline.messages.filter(({ id }) => !shared.has(id)));
      const lastPrompt = this.#lastPromptOf(part);
      const where = lastPrompt ? `after ${describePrompt(lastPrompt)}` : "before the first prompt";
      let leavesWork = false;

      const result = await history.takeBack((selector) => {
        const checkpoints = this.#checkpoints();
        const newWork = newWorkIn(selector);
        leavesWork = !target.includes(timeline.end) || newWork.certain.length > 0;
        return {
          ...changesSince(part, checkpoints, newWork),
          // As an undo, the return is what the next /redo takes back.
          kind: leavesWork ? "undo" : "redo",
          label: leavesWork ? "the work since the rewind" : part.label,
          headline: `Returned to ${where}`,
          kept: stateToKeep(store, timeline, checkpoints),
          conversationSwitch: switchToKept(store, target, part),
        };
      });
      return leavesWork ? { ...result, text: `${result.text}\n/redo returns to the part that you have left.` } : result;
    });
  }

  get #isAnythingRunning(): boolean {
    const { tree, jobs } = this.services;
    return !tree.isQuiet || jobs().some(([, own]) => own.some(({ ending }) => ending === null));
  }

  async #withAgentsStopped<T>(work: (timeline: Timeline) => Promise<T>): Promise<T> {
    const { tree } = this.services;
    const wasWorking = !tree.isQuiet;
    try {
      return await tree.whileStopped("The user stopped the work to rewind.", () => work(this.#timeline()));
    } catch (error) {
      if (!wasWorking || error instanceof StoreError) throw error;
      throw new Error(`${messageOf(error)} The agents that were working have been stopped.`);
    }
  }

  async #stopJobsStartedIn(messages: readonly StoredMessage<Message>[]): Promise<void> {
    const keys = new Set(
      messages.flatMap(({ conversation, message }) =>
        message.role === "assistant" ? callsOf(message).map(({ id }) => `${conversation}:${id}`) : [],
      ),
    );
    const jobs = this.services.jobs().flatMap(([, jobs]) => jobs);
    const started = jobs.filter(({ executionKey, ending }) => ending === null && keys.has(executionKey));
    await Promise.all(started.map((job) => job.stop("stopped by the user's rewind")));
  }

  #timeline(): Timeline {
    return Timeline.of(this.services.store, this.services.tree.main.id);
  }

  #checkpoints(): Checkpoint[] {
    return this.services.store.checkpoints.inSession(this.services.session);
  }

  #lastPromptOf({ kept: { lastPrompt } }: KeptPart): string {
    const [mail] = this.services.store.inbox.withIds(lastPrompt === null ? [] : [lastPrompt]);
    return mail?.kind === "prompt" ? mail.text : "";
  }
}

const describePrompt = (text: string) => `the prompt "${oneLine(text, MAX_QUOTED_PROMPT)}"`;

/**
 * Everything that the session has done to the project's files since it left the part, with the undos and rewinds. Taking
 * all of it back gives the part's files, however often the user has rewound since. `newWork` is what is still in effect.
 */
function changesSince(part: KeptPart, checkpoints: readonly Checkpoint[], newWork: Selection): Selection {
  const past = checkpoints
    .filter(({ place, number }) => place === part.place && number >= part.number)
    .filter(({ agent, revertedBy }) => agent === null || revertedBy !== null)
    // The undo that took one of these back has already named what was doubtful or irreversible in it.
    .map((checkpoint): Checkpoint => ({ ...checkpoint, authorship: "known", irreversible: undefined }));
  return { certain: [...past, ...newWork.certain].sort((a, b) => a.number - b.number), uncertain: newWork.uncertain };
}
