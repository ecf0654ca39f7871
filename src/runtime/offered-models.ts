import { projectRoot } from "../base/paths.ts";
import { ExternalAgents } from "../drivers/acp/naming.ts";
import { Processes } from "../process/processes.ts";
import type { Services } from "./services.ts";
import { wireModels } from "./wire-models.ts";
import { guardSecrets, type ProjectOptions, settingsAt } from "./without-session.ts";

/** The models that a session in that directory would offer, and the one that it would start with. */
export async function modelsAt(services: Services, options: ProjectOptions) {
  const { settings } = settingsAt(services, options);
  const processes = new Processes(services.newId(), services.env);
  const providers = guardSecrets(services, settings, processes);
  const models = wireModels(services, { settings, providers, processes, warn: () => {} });
  let chosen: string | undefined;
  try {
    chosen = models.resolve(settings.model ?? providers.defaultModel ?? "");
  } catch {
    // The list is what helps a user whose model cannot be called.
  }
  const externalAgents = new ExternalAgents(settings, {
    ...services,
    projectRoot: projectRoot(options.cwd),
  }).available();
  return { offered: await models.offered(chosen), externalAgents, chosen, providers };
}
