import { messageOf } from "../../base/errors.ts";
import { ACP_PREFIX, externalAgentNames, findExternalAgent } from "../../drivers/acp/external-agents.ts";
import { locateProgram, type ProgramSearch } from "../../environment/programs/locate.ts";
import type { Settings } from "../../settings/schema.ts";
import type { Finding } from "./finding.ts";

/** Lists the external agents without starting any. A missing one is a warning only if the settings name it. */
export function checkExternalAgents(settings: Settings, search: ProgramSearch): Finding {
  let grade: Finding["grade"] = "ok";
  const lines = externalAgentNames(settings).map((name) => {
    const model = ACP_PREFIX + name;
    try {
      const { program, isUnmetered } = findExternalAgent(model, settings);
      return `${model}: ${locateProgram(program, search)}${isUnmetered ? ", unmetered" : ""}.`;
    } catch (error) {
      if (Object.hasOwn(settings.externalAgents, name)) grade = "warning";
      return `${model}: ${messageOf(error)}`;
    }
  });
  return { subject: "Agents", grade, lines };
}
