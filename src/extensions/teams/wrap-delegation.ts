// Extends the `agent` and `agent_stop` tools to the members of teams.
import type { Caller } from "../../api/index.ts";
import { messageOf } from "../../base/errors.ts";
import { type AgentCall, toTask } from "../agent-call.ts";
import { runsInBackground } from "../background.ts";
import type { Team } from "./team.ts";
import type { Teams } from "./teams.ts";

type RequestedTask = AgentCall["tasks"][number];

export function wrapDelegation(teams: Teams): void {
  const { host } = teams;

  function teamFor({ team, resume }: RequestedTask, caller: Caller): Team | undefined {
    if (team && !caller.isMain) throw new Error('Only the main agent can add to a team. Leave out "team".');
    if (team) return teams.requireNamed(team);
    return resume ? teams.resolveForLead(caller, resume) : undefined;
  }

  host.wrapTool<AgentCall>("agent", async (input, caller, next) => {
    const teamOfTask = input.tasks.map((task) => teamFor(task, caller));
    const others = input.tasks.filter((_, index) => !teamOfTask[index]);
    if (others.length === teamOfTask.length) return next(input);
    if (input.tasks.some(({ after }) => after?.length))
      throw new Error(
        'A call with tasks for a team cannot use "after", so no task was started. Order a team\'s work with team_task and "blocked_by", and start other tasks in a call of their own.',
      );

    const started = new Map<Team, { id: string; remark: string | null }[]>();
    const statusLines = () =>
      [...started].flatMap(([team, members]) => members.map((member) => describeStarted(team, member)));
    try {
      for (const team of new Set(teamOfTask.filter((team) => team !== undefined))) {
        const tasks = input.tasks.filter((_, index) => teamOfTask[index] === team).map(toTask);
        started.set(team, await team.startMembers(caller, tasks, caller.id));
      }
      const rest = others.length > 0 ? await next({ ...input, tasks: others }) : [];
      if (!runsInBackground(host, caller, input.background)) {
        const answers = [...started].map(([team, members]) =>
          team.untilAnswered(
            members.map(({ id }) => id),
            caller.signal,
          ),
        );
        await caller.waitFor(Promise.all(answers));
      }
      return [statusLines(), rest].flat().join("\n");
    } catch (error) {
      if (started.size > 0 && error instanceof Error)
        error.message = `${messageOf(error)}\nThese did start:\n${statusLines().join("\n")}`;
      throw error;
    }
  });

  host.wrapTool<{ ids: string[] }>("agent_stop", async ({ ids }, caller, next) => {
    // Resolves members' names to ids here, because a member that ended long ago may have had the same name.
    const idOf = (reference: string) => teams.resolveForLead(caller, reference)?.findMember(reference)?.id ?? reference;
    return next({ ids: ids.map(idOf) }).finally(() => {
      for (const team of teams.all()) if (!team.isActive) team.releaseClaimsOfEnded();
    });
  });
}

function describeStarted(team: Team, { id, remark }: { id: string; remark: string | null }): string {
  const { name, title, role, isAwaited, isRunning } = team.requireMember(id);
  const status = isAwaited
    ? "Its answer will come to you; end your turn to wait."
    : isRunning
      ? "Its answer follows."
      : "It has stopped.";
  return [`${id} "${title}" (${role}) is ${name} in the team ${team.name}.`, remark, status].filter(Boolean).join(" ");
}
