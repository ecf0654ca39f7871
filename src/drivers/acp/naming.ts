// Tells which names of a child's model stand for an external agent.
import type { Environment } from "../../process/processes.ts";
import type { Settings } from "../../settings/schema.ts";
import { ACP_PREFIX, type ExternalAgent, externalAgentNames, findExternalAgent } from "./external-agents.ts";

const keyNamed = (record: object, name: string) =>
  Object.hasOwn(record, name) ? name : Object.keys(record).find((key) => key.toLowerCase() === name.toLowerCase());

/** The `acp/<name>` that a name or an alias stands for, if it does. There need not be such an agent. */
export function externalModelOf(name: string, settings: Settings): string | undefined {
  const alias = keyNamed(settings.modelAliases, name.trim());
  const ref = (alias && settings.modelAliases[alias]) || name.trim();
  if (!ref.toLowerCase().startsWith(ACP_PREFIX)) return undefined;
  const asked = ref.slice(ACP_PREFIX.length);
  const configured = keyNamed(settings.externalAgents, asked);
  // A provider that the user has named "acp" keeps every name that `externalAgents` does not have.
  if (!configured && keyNamed(settings.providers, "acp")) return undefined;
  return ACP_PREFIX + (configured ?? asked.toLowerCase());
}

/** The external agents of one set of settings on this machine. */
export class ExternalAgents {
  constructor(
    private readonly settings: Settings,
    private readonly search: { env: Environment; userHome: string; projectRoot: string },
  ) {}

  /** Throws, and says what to run, if the agent is unknown or not installed. */
  find(model: string): ExternalAgent {
    return findExternalAgent(model, this.settings, this.search);
  }

  isAvailable(model: string): boolean {
    try {
      return Boolean(this.find(model));
    } catch {
      return false;
    }
  }

  /** Each as `acp/<name>`. */
  available(): string[] {
    const names = externalAgentNames(this.settings);
    const models = names.flatMap((name) => externalModelOf(ACP_PREFIX + name, this.settings) ?? []);
    return [...new Set(models)].filter((model) => this.isAvailable(model));
  }
}
