// Holds back an agent until its leaders, the agents that it comes after, have succeeded and their work has landed.
import { untilAborted } from "../base/async.ts";
import type { AgentRecord } from "../store/agents.ts";
import type { Store } from "../store/store.ts";
import { endingOf } from "./agent-info.ts";
import { Halt, type Node } from "./node.ts";
import { reportOf } from "./stored-agents.ts";

/**
 * Waits for the node's leaders, and then posts their reports to it. If one of them does not succeed, this stops the
 * node at once and rejects.
 */
export async function awaitLeaders(node: Node, live: ReadonlyMap<string, Node>, store: Store): Promise<void> {
  const ids = node.record.spec.after ?? [];
  // A leader that another agent has resumed is not waited for, as it may in turn wait for this node's parent.
  const runningSibling = (id: string) => (live.get(id)?.parent === node.parent ? live.get(id) : undefined);
  function stopIfFailed(id: string, ended?: Node): void {
    const failure = !node.halt && !runningSibling(id) && describeFailure(store, store.agents.get(id));
    // If the user stopped the leader, the follower's report must not wake the main agent either.
    if (failure) node.stop(new Halt(failure, { holdsReport: ended?.halt?.how.holdsReport }));
  }

  // A leader may be resumed while another is still at work, so all are looked at again after the wait.
  for (;;) {
    for (const id of ids) stopIfFailed(id);
    node.signal.throwIfAborted();
    const running = ids.flatMap((id) => runningSibling(id) ?? []);
    if (running.length === 0) break;
    const ends = running.map((leader) => leader.ended.promise.then(() => stopIfFailed(leader.id, leader)));
    await untilAborted(Promise.all(ends), node.signal);
  }

  const record = { ...node.record, spec: { ...node.record.spec, isWaiting: undefined } };
  store.transaction(() => {
    for (const id of ids) postReport(store, node.id, store.agents.get(id));
    store.agents.save(record);
  });
  node.record = record;
}

function postReport(store: Store, follower: string, leader: AgentRecord): void {
  const { outcome, endedAt } = leader;
  if (!outcome || endedAt === null) return;
  // Delayed messages concern only the parent, which can resume the leader.
  const report = { ...reportOf(store, leader, outcome, endedAt), delayedMessages: 0, isOfLeader: true as const };
  store.inbox.post(follower, null, { kind: "report", report });
}

/** The note for the followers of a leader that is not running, or `null` if they can build on its work. */
function describeFailure(store: Store, leader: AgentRecord): string | null {
  const failure = failureOf(store, leader);
  const { name, title } = leader.spec;
  return (
    failure &&
    `It did not start: it comes after "${name ?? title}" (${leader.id}), which ${failure}. If resumed, it waits for that again, unless its task has another "after".`
  );
}

function failureOf(store: Store, { id, session, spec, endedAt }: AgentRecord): string | null {
  if (endedAt === null) return "was interrupted";
  if (spec.isWaiting) return "did not start either";
  const { agent, unmerged } = endingOf(store, id);
  if (agent.isBlocked) return "is blocked";
  if (agent.state !== "done") return agent.state === "failed" ? "failed" : "was stopped before it finished";
  if (unmerged || agent.worktree?.outcome === "discarded") return "ended with its work not merged";
  const workers = [id, ...store.agents.descendantsOf(id).map((descendant) => descendant.id)];
  return store.checkpoints.isLatestUndone(session, workers) ? "had its work undone" : null;
}
