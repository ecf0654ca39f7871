import type { Swarms } from "./swarms.ts";

/**
 * Where no user is, a swarm that the model leaves paused would keep the run from ever ending.
 * The function returned is told which swarm the model has paused, if any.
 */
export function guardPauses(swarms: Swarms): (swarm: string | undefined) => void {
  const { host } = swarms;
  let pausedByModel: string | undefined;

  host.wrapTool<{ ids?: string[] }>("agent_result", (input, caller, next) => {
    const isPaused = caller.isMain && !host.isAttended && host.inspect(pausedByModel ?? "")?.state === "paused";
    if (isPaused && (input.ids?.length ? input.ids.some((id) => caller.find(id).id === pausedByModel) : true))
      throw new Error("The swarm is paused, so its report cannot come. Resume it or stop it first.");
    return next(input);
  });
  host.onEvent((event) => {
    if (event.type !== "agent" || !pausedByModel || host.isAttended) return;
    const swarm = swarms.withId(pausedByModel);
    const isAtWork = ({ state }: { state: string }) => state === "working" || state === "queued";
    const [main, own] = [host.inspect(swarm.lead), host.inspect(swarm.id)];
    if (own?.state === "paused" && main?.state === "idle" && !host.agents.children().some(isAtWork))
      swarm.endEarly("It was left paused, and nobody was here to resume it.");
  });
  return (swarm) => {
    pausedByModel = swarm;
  };
}
