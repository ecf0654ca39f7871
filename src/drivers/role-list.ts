import { messageOf } from "../base/errors.ts";
import { oneLine, table } from "../base/text.ts";
import { modelForRole, modelNamesOf, type RoleCatalog } from "./catalog.ts";

/** What `/roles` and `covey roles` show. Each role's model is the one that it gets under a parent on `mainModel`. */
export async function describeRoles(catalog: RoleCatalog, mainModel: string | undefined) {
  const { roles, modelMatcher, settings } = catalog;
  await modelMatcher.learn(
    roles.flatMap((role) => modelNamesOf(role, settings)),
    mainModel,
  );
  const warnings: string[] = [];
  const rows = roles.map((role) => {
    const warn = (text: string) => warnings.push(`${role.source}: ${text}.`);
    role.warnings.forEach(warn);
    let model: string | undefined;
    try {
      const choice = modelForRole(role, catalog, mainModel);
      if (choice?.fallback) warn(choice.fallback);
      model = choice?.ref;
    } catch (error) {
      warn(messageOf(error).replace(/\.$/, ""));
    }
    return [role.name, oneLine(role.description, 60), role.source, model ?? ""];
  });
  const externals = catalog.externalAgents.available().join(", ");
  const footer = externals && `\n\nExternal agents, which a role or a task can name as its model: ${externals}`;
  return { table: table([["Role", "Description", "Source", "Model"], ...rows]) + footer, warnings };
}
