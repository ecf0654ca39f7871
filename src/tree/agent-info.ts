// Converts stored agents into the public types that extensions and fronts see.

import type { AgentInfo, Ending } from "../contract/agents.ts";
import type { Subject } from "../contract/moments.ts";
import { type AgentStatus, agentStatusState } from "../contract/states.ts";
import { isGroup } from "../store/agent-spec.ts";
import { type AgentRecord, isIsolated } from "../store/agents.ts";
import { publicProofOf } from "../store/proof.ts";
import type { Store } from "../store/store.ts";
import { proofOf } from "./proofs.ts";

export function statusOf({ id, parent, spec, state, outcome, isPaused }: AgentRecord): AgentStatus {
  const note = state === "working" ? null : (outcome?.note ?? null);
  const { name, title, role } = spec;
  const blocked = note !== null && outcome?.isBlocked && { isBlocked: outcome.isBlocked };
  return { id, parent, name, title, role, state: agentStatusState({ state, note, isPaused }), note, ...blocked };
}

export function infoOf({ ledger, inbox, worktrees }: Store, agent: AgentRecord): AgentInfo {
  const { toolCalls, filesChanged } = ledger.activityOf(agent.id);
  const { model } = agent.spec.driver;
  const [usage, delayedMessages] = [ledger.usageOfAgent(agent.id), inbox.delayedMessages(agent.id)];
  const latestWorktree = isIsolated(agent) ? worktrees.latestOf(agent.id) : undefined;
  const worktree = latestWorktree
    ? { id: latestWorktree.id, path: latestWorktree.path, outcome: latestWorktree.outcome }
    : null;
  const storedProof = latestWorktree && proofOf(latestWorktree);
  const proof = storedProof ? publicProofOf(storedProof) : null;
  return { ...statusOf(agent), model, usage, toolCalls, filesChanged, delayedMessages, worktree, proof };
}

export function endingOf(store: Store, id: string): Ending {
  const agent = store.agents.get(id);
  const worktree = isIsolated(agent) ? store.worktrees.latestOf(id) : undefined;
  const unmerged = worktree?.outcome === "kept" ? { reason: worktree.reason ?? "", patch: worktree.patch } : null;
  return { agent: infoOf(store, agent), answer: agent.outcome?.answer ?? "", unmerged };
}

export function subjectOf({ agents }: Store, { id, parent, spec, spawnKey }: AgentRecord): Subject {
  const parentSpec = parent ? agents.get(parent).spec : null;
  const group = parentSpec && isGroup(parentSpec) ? { kind: parentSpec.role, title: parentSpec.title } : null;
  // A member's spawn key is "<group id>/<key>:<the task's index in its call>". Extract the middle part.
  const key = spawnKey?.startsWith(`${parent}/`)
    ? spawnKey.slice(`${parent}/`.length, spawnKey.lastIndexOf(":"))
    : null;
  return { id, parent, title: spec.title, name: spec.name, role: spec.role, key, group };
}
