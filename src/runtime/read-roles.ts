import { projectRoot } from "../base/paths.ts";
import { ExternalAgents } from "../drivers/acp/naming.ts";
import { describeRoles } from "../drivers/role-list.ts";
import { ModelMatcher } from "../model/model-matcher.ts";
import type { Services } from "./services.ts";
import { wireModels } from "./wire-models.ts";
import { loadExtensionsAt, type ProjectOptionsWithWarn } from "./without-session.ts";

/** The roles, skills and commands that a session in that directory would have, and the models that its roles would get. */
export async function readRolesAt(services: Services, options: ProjectOptionsWithWarn) {
  const loaded = await loadExtensionsAt(services, options);
  const { settings, providers } = loaded;
  const models = wireModels(services, { ...loaded, warn: options.warn });
  const modelMatcher = new ModelMatcher(models, providers, services.env);
  const catalog = {
    ...loaded,
    modelMatcher,
    externalAgents: new ExternalAgents(settings, { ...services, projectRoot: projectRoot(options.cwd) }),
  };
  return { ...loaded, ...(await describeRoles(catalog, modelMatcher.mainModel([settings.model]))) };
}
