import type { Registries } from "../sandbox/network/registries.ts";
import type { ToolchainServices, Toolchains } from "../sandbox/toolchains/toolchains.ts";

/** Loads the knowledge of package managers when the first sandboxed command needs it. */
export function wireToolchains(services: Omit<ToolchainServices, "openedAt">) {
  // It is compared with the times of files, so it must come from the system's clock.
  const openedAt = Date.now();
  let loading: Promise<Toolchains> | undefined;
  function load(): Promise<Toolchains> {
    loading ??= import("../sandbox/toolchains/toolchains.ts").then(
      ({ Toolchains }) => new Toolchains({ ...services, openedAt }),
    );
    return loading;
  }
  const registries: Registries = {
    includes: async (host, port, signal) => (await load()).registries.includes(host, port, signal),
    loopbackPorts: async (command) => (await load()).registries.loopbackPorts(command),
    proxyInSettings: async (command, host, port) => (await load()).registries.proxyInSettings(command, host, port),
  };
  async function loadToolchains() {
    const [shared, { AgentToolchains }] = await Promise.all([
      load(),
      import("../sandbox/toolchains/agent-toolchains.ts"),
    ]);
    return (temp: string) => new AgentToolchains(shared, temp);
  }
  const isInDownloadCache = async (path: string) => (await load()).isInCache(path);
  return { loadToolchains, registries, isInDownloadCache };
}
