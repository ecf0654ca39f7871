// Filters and orders attempts by what Covey itself knows of them.
import type { AgentRecord } from "../../store/agents.ts";
import type { Trial } from "../../store/attempts.ts";
import type { StoredProof } from "../../store/proof.ts";

export const RULE = "the fewest existing tests changed, then the smallest diff";

export interface Finished {
  agent: AgentRecord;
  trial: Trial;
  proof: StoredProof | undefined;
}

const testsChanged = ({ proof }: Finished) => proof?.testsChanged.length ?? 0;

export const byRule = (a: Finished, b: Finished): number =>
  testsChanged(a) - testsChanged(b) || a.trial.size - b.trial.size;

/** The attempts that may land, in the order of `RULE`. */
export function candidatesAmong(finished: readonly Finished[]): Finished[] {
  const withResult = (result: Trial["result"]) => finished.filter(({ trial }) => trial.result === result);
  // Doing nothing passes every check, so it counts only if no attempt saw anything to change.
  const unchanged = withResult("unchanged").length === finished.length ? [...finished] : [];
  // Deleting a failing test also makes the check pass, so only an attempt that changed no test puts the others out.
  const isMended = withResult("passed").some((each) => each.proof?.check === "passed" && testsChanged(each) === 0);
  const passed = withResult("passed").filter(({ proof }) => !isMended || proof?.check !== "already failing");
  const tiers = [passed, withResult("conflict"), unchanged];
  return (tiers.find((tier) => tier.length > 0) ?? []).sort(byRule);
}
