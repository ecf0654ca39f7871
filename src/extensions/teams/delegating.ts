// What the tools for delegation do when they are aimed at a team.
import type { Caller } from "../../api/index.ts";
import { messageOf } from "../../base/errors.ts";
import { type AgentCall, toTask } from "../agent-call.ts";
import { runsInBackground } from "../background.ts";
import type { Team } from "./team.ts";
import type { Teams } from "./teams.ts";

type Asked = AgentCall["tasks"][number];

export function wrapDelegation(teams: Teams): void {
  const { host } = teams;

  function teamFor({ team, resume }: Asked, caller: Caller): Team | undefined {
    if (team && !caller.isMain) throw new Error('Only the main agent can add to a team. Leave out "team".');
    if (team) return teams.demand(team);
    return resume ? teams.meantBy(caller, resume) : undefined;
  }

  host.wrapTool<AgentCall>("agent", async (input, caller, next) => {
    const homes = input.tasks.map((task) => teamFor(task, caller));
    const others = input.tasks.filter((_, at) => !homes[at]);
    if (others.length === homes.length) return next(input);

    const enlisted = new Map<Team, { id: string; remark: string | null }[]>();
    const standing = () => [...enlisted].flatMap(([team, members]) => members.map((one) => standingOf(team, one)));
    try {
      for (const team of new Set(homes.flatMap((one) => one ?? []))) {
        const tasks = input.tasks.filter((_, at) => homes[at] === team).map(toTask);
        enlisted.set(team, await team.enlist(caller, tasks, caller.id));
      }
      const rest = others.length > 0 ? await next({ ...input, tasks: others }) : [];
      if (!runsInBackground(host, caller, input.background)) {
        const answers = [...enlisted].map(([team, members]) =>
          team.untilAnswered(
            members.map(({ id }) => id),
            caller.signal,
          ),
        );
        await caller.waitFor(Promise.all(answers));
      }
      return [standing(), rest].flat().join("\n");
    } catch (error) {
      if (enlisted.size > 0 && error instanceof Error)
        error.message = `${messageOf(error)}\nThese did start:\n${standing().join("\n")}`;
      throw error;
    }
  });

  host.wrapTool<{ ids: string[] }>("agent_stop", async ({ ids }, caller, next) => {
    // A name may also be that of a member which ended long ago.
    const idOf = (reference: string) => teams.meantBy(caller, reference)?.memberAt(reference)?.id ?? reference;
    return next({ ids: ids.map(idOf) }).finally(() => {
      for (const team of teams.all()) if (!team.isAtWork) team.releaseClaimsOfEnded();
    });
  });
}

function standingOf(team: Team, { id, remark }: { id: string; remark: string | null }): string {
  const { name, title, role, isAwaited, isRunning } = team.demandMember(id);
  const news = isAwaited
    ? "Its answer will come to you; end your turn to wait."
    : isRunning
      ? "Its answer follows."
      : "It has stopped.";
  return [`${id} "${title}" (${role}) is ${name} in the team ${team.name}.`, remark, news].filter(Boolean).join(" ");
}
