import { messageOf } from "../../base/errors.ts";
import type { Environment } from "../../process/processes.ts";
import type { Server } from "../../remote/server.ts";
import type { RemoteSettings } from "../../settings/remote.ts";
import type { Finding } from "./finding.ts";

/** Finds nothing, and contacts no server, unless `gitRemote` is set. */
export async function checkRemote(settings: RemoteSettings, env: Environment): Promise<Finding[]> {
  if (!settings.gitRemote) return [];
  const subject = "Remote";
  let server: Server | undefined;
  try {
    server = new (await import("../../remote/server.ts")).Server(settings, env);
    await server.check();
    const { address, tls, apiKey } = server.access;
    const how = `${tls ? "over TLS" : "without TLS"}, ${apiKey ? "with an" : "with no"} API key`;
    const line = `The Temporal server at ${address} takes tasks in the namespace "${settings.namespace}", ${how}.`;
    return [{ subject, grade: "ok", lines: [line] }];
  } catch (error) {
    return [{ subject, grade: "problem", lines: [messageOf(error)] }];
  } finally {
    await server?.close();
  }
}
