// The variables that an external agent gets besides a command's, and the hosts that they name.
import type { Environment } from "../../process/processes.ts";
import { canonicalHost, withPort } from "../../settings/host-pattern.ts";
import type { AgentProgram } from "../agent-program.ts";

const REFERENCE = /\$\{(\w+)(?::-([^}]*))?\}/g;
/** A whole value, or the base URL in one that holds settings. */
const BASE_URL = /(?:^|base_?url["']?\s*[:=]\s*["'])(https?:\/\/[^\s"']+)/gi;

/** A key in `storedKeys` was given to Covey, and not to the agent, so only `env` can pass it on. */
export function variablesOf(
  { env, ownVariables = [], name }: AgentProgram,
  users: Environment,
  storedKeys: { has(variable: string): boolean },
): Environment {
  const expand = (_: string, variable: string, fallback: string | undefined) => {
    const value = users[variable] || fallback;
    if (value === undefined) throw new Error(`externalAgents.${name}.env needs ${variable}, which is not set.`);
    return value;
  };
  return Object.fromEntries([
    ...ownVariables.flatMap((variable) => (storedKeys.has(variable) ? [] : [[variable, users[variable]]])),
    ...Object.entries(env).map(([variable, value]) => [variable, value?.replace(REFERENCE, expand)]),
  ]);
}

/** As host patterns, each with its port. */
export function baseUrlHostsIn(variables: Environment): string[] {
  const urls = Object.entries(variables).flatMap(([name, value = ""]) =>
    /proxy$/i.test(name) ? [] : [...value.matchAll(BASE_URL)].map(([, url = ""]) => url),
  );
  return urls.flatMap((text) => {
    if (!URL.canParse(text)) return [];
    const { hostname, port, protocol } = new URL(text);
    const host = canonicalHost(hostname);
    return host ? withPort({ host, port: Number(port) || (protocol === "https:" ? 443 : 80) }) : [];
  });
}
