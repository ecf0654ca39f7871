import { createHash } from "node:crypto";
import { maxMailChars } from "../agent/context-window.ts";
import { untilAborted } from "../base/async.ts";
import { messageOf } from "../base/errors.ts";
import { oneLine } from "../base/text.ts";
import type { SessionEnvironments } from "../environment/session-environments.ts";
import type { Model } from "../model/model.ts";
import { isEnvFile } from "../secrets/env-file.ts";
import { isGroup, VERIFIER_KEY_PREFIX } from "../store/agent-spec.ts";
import type { AgentRecord } from "../store/agents.ts";
import type { Store } from "../store/store.ts";
import type { Tree } from "../tree/tree.ts";
import type { Verification, WorkToVerify } from "../workspace/merge/merge.ts";
import type { SessionCatalog } from "./catalog.ts";
import { ASK_FOR_VERDICT, briefFor, taskOf } from "./verifier-brief.ts";
import { verifierSpec } from "./verifier-spec.ts";
import { verdictIn } from "./verifier-verdict.ts";

/** For each part of a brief. */
const MAX_PART_LENGTH = 60_000;

export interface VerifierServices {
  store: Store;
  tree: Tree;
  catalog: SessionCatalog;
  environments: SessionEnvironments;
  getModel(ref: string): Promise<Model>;
}

/**
 * Has a fresh agent assess another's work. The verifier is a child of that agent, and sends it no report. Its spawn key
 * stands for the task and the files, so the same work is assessed once, even across a crash.
 */
export class Verifiers {
  constructor(private readonly services: VerifierServices) {}

  /** Rejects only if the signal aborts. */
  async verify(agent: AgentRecord, subject: WorkToVerify, signal: AbortSignal): Promise<Verification> {
    try {
      return verificationBy(await this.#askUntilClear(agent, subject, signal));
    } catch (error) {
      signal.throwIfAborted();
      return { verdict: null, reasons: `Its verifier could not start. ${messageOf(error)}` };
    }
  }

  /** Returns the verifier once it has ended. One that gives no clear verdict is asked once more. */
  async #askUntilClear(agent: AgentRecord, subject: WorkToVerify, signal: AbortSignal): Promise<AgentRecord> {
    const { store, tree } = this.services;
    const task = taskOf(store, agent);
    const { worktree, work } = subject;
    const identity = JSON.stringify([worktree.id, work.base, work.tree, task]);
    const key = `${VERIFIER_KEY_PREFIX}${agent.id}:${createHash("sha256").update(identity).digest("hex")}`;
    const [firstKey, secondKey] = [`${key}:0`, `${key}:1`];

    const askedTwice = store.agents.withSpawnKey(secondKey);
    if (askedTwice) return this.#untilEnded(agent, askedTwice, signal);
    const started = store.agents.withSpawnKey(firstKey) ?? (await this.#start(agent, task, subject, firstKey, signal));
    const verifier = await this.#untilEnded(agent, started, signal);
    if (verifier.state !== "done" || verificationBy(verifier).verdict) return verifier;
    const prompt = `Your answer gave no clear verdict. ${ASK_FOR_VERDICT}`;
    tree.spawn(agent.id, [{ spec: verifier.spec, prompt, spawnKey: secondKey, resumes: verifier.id }]);
    return this.#untilEnded(agent, store.agents.get(verifier.id), signal);
  }

  async #start(agent: AgentRecord, task: string, subject: WorkToVerify, spawnKey: string, signal: AbortSignal) {
    const { tree, catalog, environments, getModel } = this.services;
    const taskGiver = this.#taskGiverOf(agent).spec;
    const spec = await verifierSpec(catalog, { verified: agent.spec, taskGiver, worktree: subject.worktree.id });
    const limit = Math.min(MAX_PART_LENGTH, maxMailChars(await getModel(spec.driver.model)));
    const { mayRead, saved, secrets, secretFiles } = (await environments.open({ record: agent }, signal)).toolContext(
      signal,
    );
    const learnSecretsIn = secretFiles.watchCommand(subject.worktree.folder.root, "git diff");
    const prompt = await briefFor(task, subject, {
      mayShow: (file) => mayRead(file) && !isEnvFile(file),
      fit(text) {
        learnSecretsIn(text);
        return saved.clip(secrets.redact(text), limit);
      },
    });
    signal.throwIfAborted();
    return tree.spawn(agent.id, [{ spec, prompt, spawnKey }])[0] as AgentRecord;
  }

  /** A verifier that was cut short, as by a crash, first goes on from its last step. */
  async #untilEnded(agent: AgentRecord, verifier: AgentRecord, signal: AbortSignal): Promise<AgentRecord> {
    const { store, tree } = this.services;
    if (verifier.state !== "done") tree.restartMember(agent.id, verifier);
    try {
      await untilAborted(tree.untilEnded(verifier.id), signal);
    } catch (error) {
      // An interrupt of the main agent's turn leaves its children running.
      if (!agent.parent) await tree.stop(verifier.id, "The merge was interrupted.");
      throw error;
    }
    signal.throwIfAborted();
    return store.agents.get(verifier.id);
  }

  #taskGiverOf(agent: AgentRecord): AgentRecord {
    if (!agent.parent) return agent;
    const parent = this.services.store.agents.get(agent.parent);
    return isGroup(parent.spec) ? this.#taskGiverOf(parent) : parent;
  }
}

function verificationBy({ state, outcome }: AgentRecord): Verification {
  const { answer = "", note = null } = outcome ?? {};
  if (state !== "done")
    return { verdict: null, reasons: `Its verifier ${state === "failed" ? "failed" : "was stopped"}. ${note ?? ""}` };
  // After an early end, the answer may be only a remark from the middle of the work.
  const verdict = note === null ? verdictIn(answer) : null;
  if (verdict) return { verdict, reasons: answer };
  return { verdict, reasons: `Its verifier gave no clear verdict. ${note ?? `It said: ${oneLine(answer, 500)}`}` };
}
