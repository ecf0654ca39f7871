import { messageOf, UsageError } from "../../base/errors.ts";
import { BUILT_IN_ROLES, findRole } from "../../roles/roles.ts";
import type { AgentSpec } from "../../store/agent-spec.ts";
import { modelForRole, modelNamesOf, type SessionCatalog } from "../catalog.ts";
import { childSpec } from "../specs.ts";

/** Always the built-in role: a role file of that name may be meant for something else, or come with the work. */
export type InspectorRole = "verifier" | "judge";

/** The model that the settings give the role, or else `inherited`. Throws if they name an unknown one. */
export async function inspectorModel(catalog: SessionCatalog, name: InspectorRole, inherited: string): Promise<string> {
  const role = findRole(BUILT_IN_ROLES, name);
  const names = modelNamesOf(role, catalog.settings);
  try {
    if (names.length > 0) await catalog.modelMatcher.learn(names, inherited);
    const choice = modelForRole(role, catalog, inherited);
    if (choice?.isExternal) throw new Error(`A ${name} cannot be an external agent, such as ${choice.ref}.`);
    return choice?.ref ?? inherited;
  } catch (error) {
    throw new UsageError(`agents.${name}.model cannot be used. ${messageOf(error)}`);
  }
}

/** An inspector has at most the authority of the `inspected` agent, and the model of the one that gave the task. */
export async function inspectorSpec(
  catalog: SessionCatalog,
  { role, title }: { role: InspectorRole; title: string },
  { inspected, taskGiver }: { inspected: AgentSpec; taskGiver: AgentSpec },
): Promise<AgentSpec> {
  await inspectorModel(catalog, role, taskGiver.driver.model);
  const parent = { ...inspected, driver: taskGiver.driver };
  return childSpec(parent, { title, prompt: "" }, findRole(BUILT_IN_ROLES, role), catalog);
}
