import type { Environment } from "../process/processes.ts";
import type { RemoteSettings } from "../settings/remote.ts";
import type { Dispatcher } from "./transport.ts";

/** Rejects within seconds, with a clear error, if the server cannot be used. Load this file with a dynamic import. */
export async function connectDispatcher(
  _settings: RemoteSettings,
  _options: { session: string; env: Environment },
): Promise<Dispatcher> {
  throw new Error("Not built yet.");
}
