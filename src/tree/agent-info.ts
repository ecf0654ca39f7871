// Converts stored agents into the public types that extensions and fronts see.

import { NO_TOKENS, type Usage } from "../base/usage.ts";
import type { AgentInfo, Ending } from "../contract/agents.ts";
import type { Subject } from "../contract/moments.ts";
import { type AgentStatus, agentStatusState } from "../contract/states.ts";
import { isGroup } from "../store/agent-spec.ts";
import type { AgentRecord } from "../store/agents.ts";
import { ownWorktreeOf, workerOf } from "../store/attempts.ts";
import { publicProofOf } from "../store/proof.ts";
import type { Store } from "../store/store.ts";
import { activityOf } from "./activity.ts";
import { proofOf } from "./proofs.ts";

export function statusOf({ id, parent, spec, state, outcome, isPaused }: AgentRecord): AgentStatus {
  const note = state === "working" ? null : (outcome?.note ?? null);
  const { name, title, role } = spec;
  const blocked = note !== null && outcome?.isBlocked && { isBlocked: outcome.isBlocked };
  return { id, parent, name, title, role, state: agentStatusState({ state, note, isPaused }), note, ...blocked };
}

/** A group calls no model, so its own cost is known to be nothing. */
export const ownUsageOf = ({ ledger }: Store, { id, spec }: AgentRecord): Usage =>
  isGroup(spec) ? { ...NO_TOKENS, costUsd: 0 } : ledger.usageOfAgent(id);

export function infoOf(store: Store, agent: AgentRecord): AgentInfo {
  const { ledger, inbox } = store;
  const { toolCalls, filesChanged } = activityOf(store, workerOf(store, agent));
  const { model } = agent.spec.driver;
  const [usage, delayedMessages] = [ledger.usageOfAgent(agent.id), inbox.delayedMessages(agent.id)];
  const latestWorktree = ownWorktreeOf(store, agent);
  const worktree = latestWorktree
    ? { id: latestWorktree.id, path: latestWorktree.path, outcome: latestWorktree.outcome }
    : null;
  const storedProof = latestWorktree && proofOf(latestWorktree);
  const proof = storedProof ? publicProofOf(storedProof) : null;
  return { ...statusOf(agent), model, usage, toolCalls, filesChanged, delayedMessages, worktree, proof };
}

/** As `infoOf`, without its queries, for an agent that has never run. */
export function infoOfNew(agent: AgentRecord): AgentInfo {
  const nothingYet = { toolCalls: 0, filesChanged: [], delayedMessages: 0, worktree: null, proof: null };
  return { ...statusOf(agent), model: agent.spec.driver.model, usage: { ...NO_TOKENS, costUsd: null }, ...nothingYet };
}

/** For a list of all agents, in which a task with attempts must not repeat what its chosen attempt has. */
export function listedInfoOf(store: Store, agent: AgentRecord): AgentInfo {
  const info = infoOf(store, agent);
  if (agent.spec.driver.kind !== "attempts") return info;
  return { ...info, usage: ownUsageOf(store, agent), toolCalls: 0, worktree: null };
}

export function endingOf(store: Store, id: string): Ending {
  const agent = store.agents.get(id);
  const worktree = ownWorktreeOf(store, agent);
  const unmerged = worktree?.outcome === "kept" ? { reason: worktree.reason ?? "", patch: worktree.patch } : null;
  return { agent: infoOf(store, agent), answer: agent.outcome?.answer ?? "", unmerged };
}

export function subjectOf(store: Store, { id, parent, spec, spawnKey }: AgentRecord): Subject {
  const { agents } = store;
  // An attempt stands in its task's place, so that whatever checks the task's answer checks each attempt's.
  if (parent && spec.attempt !== undefined) return { ...subjectOf(store, agents.get(parent)), id };
  const parentSpec = parent ? agents.get(parent).spec : null;
  const group = parentSpec && isGroup(parentSpec) ? { kind: parentSpec.role, title: parentSpec.title } : null;
  // A member's spawn key is "<group id>/<key>:<the task's index in its call>". Extract the middle part.
  const key = spawnKey?.startsWith(`${parent}/`)
    ? spawnKey.slice(`${parent}/`.length, spawnKey.lastIndexOf(":"))
    : null;
  return { id, parent, title: spec.title, name: spec.name, role: spec.role, key, group };
}
