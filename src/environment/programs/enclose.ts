// Gives an external agent a sandbox of its own, so that closing it ends all that the agent has started.

import type { PathAccess } from "../../sandbox/confinement.ts";
import { AgentNetwork } from "../../sandbox/network/agent-network.ts";
import type { AgentProgram, ProgramSandbox } from "../agent-program.ts";
import type { ConfinedCommand } from "../exec.ts";
import type { AgentSandboxServices } from "../sandbox/agent-sandbox.ts";
import { blocksIn } from "../sandbox/blocked-notes.ts";
import { type CommandOwner, confinementFor } from "../sandbox/confinement-for.ts";
import { readRulesOf } from "../sandbox/read-rules.ts";

/** What the program needs beyond a command's confinement. */
interface ProgramNeeds extends Pick<AgentProgram, "unneededHosts" | "startUpHosts"> {
  /** Its command line, as questions to the user show it. */
  command: string;
  hosts: readonly string[];
  paths: readonly PathAccess[];
  visible: readonly string[];
}

export type ConfinedProgram = ConfinedCommand & { sandbox?: ProgramSandbox };

/** `finish` closes the sandbox. */
export async function enclose(
  needs: ProgramNeeds,
  owner: CommandOwner,
  services: AgentSandboxServices,
): Promise<ConfinedProgram> {
  const { id, title } = owner.actor;
  const toolchainsFor = await services.loadToolchains();
  const enclosure = await services.sandbox.open();
  const blocked: string[] = [];
  const network = new AgentNetwork(
    enclosure.loopback,
    { id, title },
    {
      ...services.network,
      onRefused(call) {
        blocked.push(call.reason.replace(/^./, (first) => first.toUpperCase()));
        services.network.onRefused(call);
      },
    },
  );
  const { unneededHosts = [], startUpHosts = [] } = needs;
  let isStarting = true;
  const isUnneeded = (host: string) => unneededHosts.includes(host) || (isStarting && startUpHosts.includes(host));
  const toolchains = toolchainsFor(enclosure.temp);
  async function close(): Promise<void> {
    network.close();
    await enclosure.close();
    toolchains.close();
  }
  try {
    const prepared = await network.prepare(needs.command, {
      hidesServers: true,
      provider: { hosts: needs.hosts, isUnneeded },
    });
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
    const run = { ...owner, ...protection, confinement: { ...confinement, paths }, userHome: services.userHome };
    return {
      sandbox: {
        endStartUp() {
          isStarting = false;
        },
        takeBlocks: (call) => [
          ...blocked.splice(0),
          ...protection.reports.splice(0),
          ...(call ? blocksIn(call.output, call.hasFailed, { ...run, command: call.command }) : []),
        ],
      },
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
