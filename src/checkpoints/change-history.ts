import { oneLine } from "../base/text.ts";
import type { ChangeSummary, Changes, UndoResult } from "../contract/changes.ts";
import type { AgentRecord } from "../store/agents.ts";
import { ContentStore } from "../workspace/versions/content-store.ts";
import type { StoredSession } from "./change-reader.ts";
import { statsOf } from "./line-counts.ts";
import type { Overwrites } from "./overwritten-text.ts";
import { CheckpointSelector, type Selection } from "./selection.ts";
import { describeCollision } from "./undo/messages.ts";
import { collisionsOf, takeBack, type UndoServices } from "./undo/undo.ts";

const MAX_QUOTED_PROMPT = 60;

/** Shows and takes back what an open session's agents have changed. */
export class ChangeHistory {
  /** `flush` records what background commands have changed so far. */
  constructor(private readonly services: StoredSession & UndoServices & Overwrites & { flush(): Promise<void> }) {}

  /** Of the whole session, or of one agent and its descendants. What was undone is left out. */
  async changes(agent?: AgentRecord): Promise<Changes> {
    const { store, workspace, flush } = this.services;
    const [{ ChangeReader }] = await Promise.all([import("./change-reader.ts"), flush()]);
    const authors = agent && new Set([agent, ...store.agents.descendantsOf(agent.id)].map(({ id }) => id));
    const isWanted = (author: string | null) => authors?.has(author ?? "") ?? true;
    const reader = new ChangeReader(this.services);
    return { ...(await reader.inProject(isWanted)), unmerged: await reader.unmerged(isWanted, workspace) };
  }

  async overwrittenText(agent: string, path: string, content: string): Promise<string | null> {
    return (await import("./overwritten-text.ts")).overwrittenText(this.services, agent, path, content);
  }

  /** Counts what the agents have changed since the checkpoint with that number, up to the checkpoint `newest`. */
  async summaryAfter(number: number): Promise<{ summary: ChangeSummary; newest: number }> {
    const { store, home, session, root, flush } = this.services;
    await flush();
    const newest = store.checkpoints.newestNumber();
    if (newest === number) return { summary: { files: [], uncertain: [] }, newest };
    const selector = new CheckpointSelector(store, session, root);
    const { certain, uncertain } = selector.where((checkpoint) => checkpoint.number > number);
    const contents = ContentStore.ofSession(home, session);
    const files = await statsOf(selector.withPartialUndos(certain), contents);
    return { summary: { files, uncertain: await statsOf(uncertain, contents) }, newest };
  }

  /** Takes back the changes of the last prompt that has any. */
  undoPrompt({ withUncertain }: { withUncertain: boolean }): Promise<UndoResult> {
    return this.takeBack((selector) => {
      const prompt = selector.lastPrompt({ withUncertain });
      if (prompt === undefined)
        throw new Error("There is nothing to undo: no change of this session's agents is in effect.");
      const selection = selector.where((checkpoint) => checkpoint.prompt === prompt);
      return { ...selection, kind: "undo", label: this.#describePrompt(prompt), withUncertain };
    });
  }

  undoAgent({ id, spec }: AgentRecord, { withUncertain }: { withUncertain: boolean }): Promise<UndoResult> {
    const label = `the agent "${spec.name ?? spec.title}"`;
    return this.takeBack((selector) => {
      const selection = selector.ofAgent(id);
      if (selection.certain.length + selection.uncertain.length === 0)
        throw new Error(`There is nothing to undo: no change of ${label} is in your files.`);
      return { ...selection, kind: "undo", label, withUncertain };
    });
  }

  /** Restores what was last taken back. */
  redo(): Promise<UndoResult> {
    return this.takeBack(({ lastUndo }) => {
      if (!lastUndo) throw new Error("There is nothing to redo: nothing has been undone.");
      if (lastUndo.kept) throw new Error("A rewind was the last to take changes back. Return from it with /redo.");
      return { kind: "redo", label: lastUndo.label, certain: [lastUndo], uncertain: [] };
    });
  }

  /** Picks among the checkpoints as they are now. */
  async selector(): Promise<CheckpointSelector> {
    const { store, session, root, flush } = this.services;
    await flush();
    return new CheckpointSelector(store, session, root);
  }

  /** Throws if taking the selection back would collide, as far as that can be told while agents work. */
  async refuseCollisions(label: string, choose: (selector: CheckpointSelector) => Selection): Promise<void> {
    const { store, session, root, flush } = this.services;
    await flush();
    const [newest, selector] = [store.checkpoints.newestNumber(), new CheckpointSelector(store, session, root)];
    const { certain, uncertain } = choose(selector);
    const paths = await collisionsOf(this.services, selector.withPartialUndos(certain));
    if (paths.length === 0) return;
    await flush();
    // What looks like a later edit may be an agent's change of this very moment.
    if (store.checkpoints.newestNumber() === newest)
      throw new Error(describeCollision({ kind: "undo", label, leftAlone: uncertain }, paths));
  }

  async takeBack(choose: Parameters<typeof takeBack>[1]): Promise<UndoResult> {
    await this.services.flush();
    return takeBack(this.services, choose);
  }

  #describePrompt(id: number | null): string {
    const [mail] = id === null ? [] : this.services.store.inbox.withIds([id]);
    return mail?.kind === "prompt" ? `the prompt "${oneLine(mail.text, MAX_QUOTED_PROMPT)}"` : "the last prompt";
  }
}
