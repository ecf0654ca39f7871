// An inspector is a fresh, read-only agent that Covey starts to assess work: a verifier, or the judge of attempts.
import { maxMailChars } from "../../agent/context-window.ts";
import { untilAborted } from "../../base/async.ts";
import type { SessionEnvironments } from "../../environment/session-environments.ts";
import type { Model } from "../../model/model.ts";
import { isGroup } from "../../store/agent-spec.ts";
import type { AgentRecord } from "../../store/agents.ts";
import type { Store } from "../../store/store.ts";
import type { Tree } from "../../tree/tree.ts";
import type { Worktree } from "../../workspace/worktree/worktree.ts";
import type { SessionCatalog } from "../catalog.ts";
import { type InspectorRole, inspectorSpec } from "./inspector-spec.ts";
import { WorkViewer } from "./material.ts";

export interface InspectorServices {
  store: Store;
  tree: Tree;
  catalog: SessionCatalog;
  environments: SessionEnvironments;
  getModel(ref: string): Promise<Model>;
}

export interface Question<Finding> {
  role: InspectorRole;
  title: string;
  /** A question is put once for each key, even across a crash. */
  key: string;
  /** The id of the worktree that a verifier works in. */
  verifies?: string;
  /** `room` is the most characters that one part of the brief may have, for the inspector's model. */
  brief(room: number): Promise<string>;
  /** Returns `null` if the answer is not clear. */
  read(answer: string): Finding | null;
  /** The prompt that follows an answer that is not clear. */
  askAgain: string;
}

export interface Inspection<Finding> {
  /** It has ended. */
  inspector: AgentRecord;
  finding: Finding | null;
}

export class Inspectors {
  constructor(private readonly services: InspectorServices) {}

  /** Starts an inspector as a child of `inspected`, and waits for it. If its answer is not clear, it is asked once more. */
  async ask<Finding>(
    inspected: AgentRecord,
    question: Question<Finding>,
    signal: AbortSignal,
  ): Promise<Inspection<Finding>> {
    const { store, tree } = this.services;
    const [firstKey, secondKey] = [`${question.key}:0`, `${question.key}:1`];
    const answerOf = async (started: AgentRecord) => {
      const inspector = await this.#untilEnded(inspected, started, signal);
      const { state, outcome } = inspector;
      // After an early end, the answer may be only a remark from the middle of the work.
      return { inspector, finding: state === "done" && outcome?.note === null ? question.read(outcome.answer) : null };
    };

    const askedTwice = store.agents.withSpawnKey(secondKey);
    if (askedTwice) return answerOf(askedTwice);
    const first = await answerOf(
      store.agents.withSpawnKey(firstKey) ?? (await this.#start(inspected, question, firstKey, signal)),
    );
    const { id, state, spec } = first.inspector;
    if (state !== "done" || first.finding !== null) return first;
    tree.spawn(inspected.id, [{ spec, prompt: question.askAgain, spawnKey: secondKey, resumes: id }]);
    return answerOf(store.agents.get(id));
  }

  /** `agent` must be live, and `worktree` the one that it works in. */
  async viewerOf(agent: AgentRecord, worktree: Worktree, signal: AbortSignal): Promise<WorkViewer> {
    const environment = await this.services.environments.open({ record: agent }, signal);
    return new WorkViewer(worktree, environment.toolContext(signal));
  }

  async #start(inspected: AgentRecord, question: Question<unknown>, spawnKey: string, signal: AbortSignal) {
    const { tree, catalog, getModel } = this.services;
    const taskGiver = this.#taskGiverOf(inspected).spec;
    const { verifies } = question;
    const spec = { ...(await inspectorSpec(catalog, question, { inspected: inspected.spec, taskGiver })), verifies };
    const prompt = await question.brief(maxMailChars(await getModel(spec.driver.model)));
    signal.throwIfAborted();
    return tree.spawn(inspected.id, [{ spec, prompt, spawnKey }])[0] as AgentRecord;
  }

  /** An inspector that was cut short, as by a crash, first goes on from its last step. */
  async #untilEnded(inspected: AgentRecord, inspector: AgentRecord, signal: AbortSignal): Promise<AgentRecord> {
    const { store, tree } = this.services;
    if (inspector.state !== "done") tree.restartMember(inspected.id, inspector);
    try {
      await untilAborted(tree.untilEnded(inspector.id), signal);
    } catch (error) {
      // An interrupt of the main agent's turn leaves its children running.
      if (!inspected.parent) await tree.stop(inspector.id, "The merge was interrupted.");
      throw error;
    }
    signal.throwIfAborted();
    return store.agents.get(inspector.id);
  }

  #taskGiverOf(agent: AgentRecord): AgentRecord {
    if (!agent.parent) return agent;
    const parent = this.services.store.agents.get(agent.parent);
    return isGroup(parent.spec) ? this.#taskGiverOf(parent) : parent;
  }
}
