// Gives an external agent a sandbox of its own, so that closing it ends all that the agent has started.

import type { PathAccess } from "../../sandbox/confinement.ts";
import { AgentNetwork } from "../../sandbox/network/agent-network.ts";
import type { ConfinedCommand } from "../exec.ts";
import type { AgentSandboxServices } from "../sandbox/agent-sandbox.ts";
import { type CommandOwner, confinementFor } from "../sandbox/confinement-for.ts";
import { readRulesOf } from "../sandbox/read-rules.ts";

/** What the program needs beyond a command's confinement. */
interface ProgramNeeds {
  /** Its command line, as questions to the user show it. */
  command: string;
  hosts: readonly string[];
  paths: readonly PathAccess[];
  visible: readonly string[];
}

/** `finish` closes the sandbox. */
export async function enclose(
  needs: ProgramNeeds,
  owner: CommandOwner,
  services: AgentSandboxServices,
): Promise<ConfinedCommand> {
  const { id, title } = owner.actor;
  const toolchainsFor = await services.loadToolchains();
  const enclosure = await services.sandbox.open();
  const network = new AgentNetwork(enclosure.loopback, { id, title }, services.network);
  const toolchains = toolchainsFor(enclosure.temp);
  async function close(): Promise<void> {
    network.close();
    await enclosure.close();
    toolchains.close();
  }
  try {
    const prepared = await network.prepare(needs.command, { hidesServers: true, ownHosts: needs.hosts });
    const protection = await services.protection.protect("", owner, enclosure.loopback.pid);
    const visible = [...needs.visible, ...needs.paths.map(({ path }) => path)];
    const basic = confinementFor(owner, services, visible, protection.mounts);
    const ownPaths = new Set(needs.paths.map(({ path }) => path));
    const others = { ...basic, paths: basic.paths.filter(({ path }) => !ownPaths.has(path)) };
    const { confinement, env: withoutLogins } = await toolchains.hideLogins(others, readRulesOf(owner.judge));
    // A rule of the user's on the very same path still holds.
    const ruled = owner.rulePaths?.filter(({ path, access }) => ownPaths.has(path) && access !== "write") ?? [];
    const hidden = needs.paths.filter(({ access }) => access === "hide");
    const paths = [...confinement.paths, ...needs.paths, ...ruled, ...hidden];
    const { argv, env } = enclosure.prefixFor({ ...confinement, paths });
    return {
      argv,
      env: { ...env, ...prepared.env, ...withoutLogins },
      network: prepared,
      follow: protection.follow,
      finish: () => close().finally(protection.finish),
    };
  } catch (error) {
    await close();
    throw error;
  }
}
