import { messageOf, UsageError } from "../base/errors.ts";
import { BUILT_IN_ROLES, findRole } from "../roles/roles.ts";
import type { AgentSpec } from "../store/agent-spec.ts";
import { modelForRole, modelNamesOf, type SessionCatalog } from "./catalog.ts";
import { childSpec } from "./specs.ts";

/** Always the built-in role: a role file of that name may be meant for something else, or come with the work. */
const verifierRole = () => findRole(BUILT_IN_ROLES, "verifier");

/** The model that the settings give verifiers, or else `inherited`. Throws if they name an unknown one. */
export async function verifierModel(catalog: SessionCatalog, inherited: string): Promise<string> {
  const role = verifierRole();
  const names = modelNamesOf(role, catalog.settings);
  try {
    if (names.length > 0) await catalog.modelMatcher.learn(names, inherited);
    return modelForRole(role, catalog, inherited)?.ref ?? inherited;
  } catch (error) {
    throw new UsageError(`agents.verifier.model cannot be used. ${messageOf(error)}`);
  }
}

/** A verifier has at most the authority of the `verified` agent, and the model of the one that gave the task. */
export async function verifierSpec(
  catalog: SessionCatalog,
  { verified, taskGiver, worktree }: { verified: AgentSpec; taskGiver: AgentSpec; worktree: string },
): Promise<AgentSpec> {
  await verifierModel(catalog, taskGiver.driver.model);
  const task = { title: `Verify: ${verified.title}`, prompt: "", verify: false };
  return { ...childSpec({ ...verified, driver: taskGiver.driver }, task, verifierRole(), catalog), verifies: worktree };
}
