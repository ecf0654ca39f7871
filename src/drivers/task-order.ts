// Resolves the `after` of a call's tasks, and refuses an order that could never be kept.
import { listOf, oneLine } from "../base/text.ts";
import type { Task } from "../contract/agents.ts";
import type { AgentSpec } from "../store/agent-spec.ts";
import { type AgentRecord, isInterrupted } from "../store/agents.ts";
import type { Store } from "../store/store.ts";
import type { Launch, Leader } from "../tree/launcher.ts";

const MAX_LISTED = 30;
const MAX_LABEL_LENGTH = 80;

/** A task of the call, or an earlier child of the caller. `id` is unset if the agent does not exist yet. */
interface Candidate {
  leader: Leader;
  id?: string;
  spec: AgentSpec;
  /** Set unless the call starts or resumes the agent. */
  earlier?: AgentRecord;
}

const keyOf = (reference: string) => oneLine(reference, MAX_LABEL_LENGTH).toLowerCase();
const labelOf = ({ spec }: { spec: AgentSpec }) => `"${spec.name ?? spec.title}"`;
const refusal = (reason: string) => new Error(`${reason} No task was started.`);

/** Returns the leaders of each task. `launches` has one launch for each task, in the same order. */
export function resolveOrder(
  store: Store,
  parent: AgentRecord,
  tasks: readonly Task[],
  launches: readonly Launch[],
): Leader[][] {
  // An agent that is resumed before it ever started keeps its order, unless its new task gives one.
  const references = launches.map(({ resumes }, index) => {
    const before = resumes ? store.agents.get(resumes).spec : undefined;
    const after = tasks[index]?.after ?? (before?.isWaiting ? before.after : undefined);
    return after?.filter((reference) => reference.trim()) ?? [];
  });
  if (references.every(({ length }) => length === 0)) return references;

  const inCall = launches.map(({ spec, resumes }, index): Candidate => ({ leader: index, id: resumes, spec }));
  const candidates = new Candidates(store, parent, inCall);
  const leadersOf = new Map(
    inCall.map((task, index) => {
      const leaders = [...new Set(references[index]?.map((reference) => candidates.find(reference, task)))];
      for (const leader of leaders) checkPair(task, leader);
      return [task, leaders];
    }),
  );
  // A resumed agent can close a cycle through earlier children that still wait.
  refuseCycle(inCall, (task) => leadersOf.get(task) ?? candidates.awaitedBy(task));
  return [...leadersOf.values()].map((leaders) => leaders.map(({ leader }) => leader));
}

function checkPair(task: Candidate, leader: Candidate): void {
  const cannot = `${labelOf(task)} cannot come after`;
  if (task.spec.isPersistent) throw refusal(`${cannot} another task, as it is a persistent agent. Leave out "after".`);
  if (leader === task) throw refusal(`${cannot} itself: that is a cycle.`);
  if (leader.spec.isPersistent)
    throw refusal(`${cannot} ${labelOf(leader)}, which stays until it is stopped and so never finishes.`);
  if (leader.earlier && isInterrupted(leader.earlier))
    throw refusal(
      `${cannot} ${labelOf(leader)} (${leader.id}), which was interrupted and is not running. Resume that in the same call, or give "after": [].`,
    );
}

/** Finds what a task may come after. Lookups take constant time, since a call may have thousands of tasks. */
class Candidates {
  readonly #byId = new Map<string, Candidate>();
  /** By name and then by title. Each time, the call's own tasks hide the earlier children. */
  readonly #indexes: Map<string, Candidate[]>[];
  readonly #addressable: Candidate[];

  constructor(
    private readonly store: Store,
    private readonly parent: AgentRecord,
    inCall: readonly Candidate[],
  ) {
    const children = store.agents
      .childrenOf(parent.id)
      .map((earlier): Candidate => ({ leader: earlier.id, id: earlier.id, spec: earlier.spec, earlier }));
    for (const candidate of [...children, ...inCall]) if (candidate.id) this.#byId.set(candidate.id, candidate);
    // A rewound agent is found only by its id, since its name or title may have been given again.
    const rewound = store.rewinds.rewoundAgentsIn(parent.session);
    const earlier = [...this.#byId.values()].filter((child) => child.earlier && !rewound.has(child.earlier.id));
    this.#addressable = [...inCall, ...earlier];
    const specNow = ({ spec }: Candidate) => spec;
    // A task that resumes an agent may give it a new name or title, while the call still refers to it by the old one.
    const specBefore = ({ id, spec }: Candidate) => (id ? store.agents.get(id).spec : spec);
    this.#indexes = (["name", "title"] as const).flatMap((field) => [
      indexBy(inCall, field, specNow),
      indexBy(inCall, field, specBefore),
      indexBy(earlier, field, specNow),
    ]);
  }

  find(reference: string, task: Candidate): Candidate {
    const key = keyOf(reference);
    const withId = this.#byId.get(key);
    const matches = withId ? [withId] : (this.#indexes.find((index) => index.has(key))?.get(key) ?? []);
    const [match] = matches;
    if (match && matches.length === 1) return match;
    const start = `${labelOf(task)} is to come after "${oneLine(reference, MAX_LABEL_LENGTH)}"`;
    if (match)
      throw refusal(`${start}, which is ambiguous: it could be ${describe(matches)}. Use a unique name, or an id.`);
    if (this.#namesAncestor(key)) throw refusal(`${start}, which is you or an agent above you, and so waits for it.`);
    throw refusal(
      `${start}, which is unknown: it is neither a task of this call nor an agent that you started. Known: ${describe(this.#addressable)}.`,
    );
  }

  /** What an earlier child still waits for. */
  awaitedBy({ earlier, spec }: Candidate): Candidate[] {
    const ids = earlier?.endedAt === null && spec.isWaiting ? spec.after : undefined;
    return ids?.flatMap((id) => this.#byId.get(id) ?? []) ?? [];
  }

  #namesAncestor(key: string, { id, parent, spec } = this.parent): boolean {
    if ([id, spec.name, spec.title, "parent"].some((word) => word && keyOf(word) === key)) return true;
    return parent !== null && this.#namesAncestor(key, this.store.agents.get(parent));
  }
}

function describe(candidates: readonly Candidate[]): string {
  const labels = candidates.map((candidate) => labelOf(candidate) + (candidate.id ? ` (${candidate.id})` : ""));
  return listOf(labels, MAX_LISTED);
}

function indexBy(
  candidates: readonly Candidate[],
  field: "name" | "title",
  specOf: (candidate: Candidate) => AgentSpec,
): Map<string, Candidate[]> {
  const index = new Map<string, Candidate[]>();
  for (const candidate of candidates) {
    const key = keyOf(specOf(candidate)[field] ?? "");
    const matches = index.get(key) ?? [];
    index.set(key, matches);
    matches.push(candidate);
  }
  return index;
}

/** A depth-first search with its own stack, because a chain of tasks can be deeper than the call stack. */
function refuseCycle(tasks: readonly Candidate[], leadersOf: (task: Candidate) => Candidate[]): void {
  const states = new Map<Candidate, "on the path" | "clear">();
  const path: { task: Candidate; unvisited: Candidate[] }[] = [];
  function enter(task: Candidate): void {
    if (states.get(task) === "on the path") {
      const cycle = path.slice(path.findIndex((step) => step.task === task)).map((step) => labelOf(step.task));
      const shown = cycle.length > MAX_LISTED ? [...cycle.slice(0, MAX_LISTED), "…"] : cycle;
      throw refusal(`The order has a cycle: ${[...shown, labelOf(task)].join(" after ")}.`);
    }
    if (states.has(task)) return;
    states.set(task, "on the path");
    path.push({ task, unvisited: [...leadersOf(task)] });
  }
  for (const task of tasks) {
    enter(task);
    for (let step = path.at(-1); step; step = path.at(-1)) {
      const next = step.unvisited.pop();
      if (next) enter(next);
      else {
        states.set(step.task, "clear");
        path.pop();
      }
    }
  }
}
