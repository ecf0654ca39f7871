// A task's `files`: how they narrow its agent's authority, and what its parent is told of them.
import { projectRoot } from "../base/paths.ts";
import type { Task } from "../contract/agents.ts";
import { OverlapFinder } from "../policy/scope/overlaps.ts";
import { parseScope } from "../policy/scope/parse.ts";
import { describeScopes, joinScopes, subfolderOf } from "../policy/scope/scope.ts";
import type { AgentSpec, FileScope } from "../store/agent-spec.ts";
import { type AgentRecord, isIsolated, isRunning } from "../store/agents.ts";
import type { Store } from "../store/store.ts";

const MAX_REMARKS = 10;

/** Adds the task's `files` to the limits that the launched agent already has. */
export function withTaskScope<Launch extends { spec: AgentSpec; resumes?: string }>(
  store: Store,
  parent: AgentRecord,
  task: Task,
  launch: Launch,
): Launch {
  const { spec, resumes } = launch;
  const scope = scopeOf(store, parent, task, spec.cwd);
  if (!scope) return launch;
  const files = joinScopes(spec.authority.files, [scope]);
  if (resumes && isRunning(store.agents.get(resumes)) && files?.length !== spec.authority.files?.length)
    throw new Error('An agent that is running keeps the files that it may change. Leave out "files".');
  return { ...launch, spec: { ...spec, authority: { ...spec.authority, files } } };
}

/** What the parent should know of the scopes in one call, by child. `children` are in the order of `tasks`. */
export function scopeRemarks(
  store: Store,
  parent: AgentRecord,
  tasks: readonly Task[],
  children: readonly AgentRecord[],
): Map<string, string> {
  const remarks = new Map<string, string>();
  if (!tasks.some(({ files }) => files)) return remarks;
  const scoped = children.map(({ id, spec }, index) => {
    const scope = spec.authority.readOnly ? undefined : scopeOf(store, parent, tasks[index], spec.cwd);
    return { id, spec, scope, after: spec.after ?? [] };
  });
  const add = (id: string, text: string) => remarks.set(id, `${remarks.get(id) ?? ""} ${text}`.trim());
  const show = (glob: string) => describeScopes([{ included: [glob], excluded: [] }], subfolderOf(parent.spec.cwd));

  for (const [id, overlaps] of new OverlapFinder(scoped).find()) {
    if (remarks.size === MAX_REMARKS) {
      add(id, "Its files overlap with another task's too. Further overlaps are not listed.");
      break;
    }
    const others = overlaps.map(({ other, glob, otherGlob }) => {
      const globs = [...new Set([glob, otherGlob])].map(show).join(" and ");
      return `${other} "${store.agents.get(other).spec.title}" (${globs})`;
    });
    const advice = remarks.size === 0 ? ' Their changes may conflict: give each its own files, or use "after".' : "";
    add(id, `Its files overlap with those of ${others.join(", ")}.${advice}`);
  }
  const narrowed = scoped.filter(({ scope, spec }) => scope && (spec.authority.files?.length ?? 0) > 1);
  for (const { id, spec } of narrowed.slice(0, MAX_REMARKS))
    add(
      id,
      `Earlier limits still hold: it may change ${describeScopes(spec.authority.files ?? [], subfolderOf(spec.cwd))}.`,
    );
  return remarks;
}

function scopeOf(store: Store, parent: AgentRecord, task: Task | undefined, cwd: string): FileScope | undefined {
  if (!task?.files) return undefined;
  const root = projectRoot(cwd);
  const roots = [...worktreesAround(store, parent), root, store.branches.usersRootOf(root)];
  return parseScope(task.files, { subfolder: subfolderOf(cwd), roots });
}

/** The worktrees of the agent and its ancestors, whose absolute paths it may have seen. */
function worktreesAround(store: Store, agent: AgentRecord): string[] {
  const own = isIsolated(agent) ? (store.worktrees.latestOf(agent.id)?.path ?? []) : [];
  return [own, agent.parent ? worktreesAround(store, store.agents.get(agent.parent)) : []].flat();
}
