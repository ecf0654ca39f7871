// A real Temporal server for tests: the dev server of the `temporal` program, on loopback.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeEach } from "vitest";
import { requireProgram } from "./prerequisites.js";

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await new Promise((closed) => server.close(closed));
  return port;
}

/** Resolves once this very process serves the port, which is when it prints its address. */
function launch(port, folder, flags) {
  const args = ["server", "start-dev", "--ip", "127.0.0.1", "--port", `${port}`, "--headless", ...flags];
  const child = spawn("temporal", args, { env: { PATH: process.env.PATH, HOME: folder } });
  const killNow = () => child.kill("SIGKILL");
  process.once("exit", killNow);
  const closed = once(child, "close").finally(() => process.off("exit", killNow));
  let output = "";
  return new Promise((resolve, reject) => {
    for (const stream of [child.stdout, child.stderr])
      stream.setEncoding("utf8").on("data", (text) => {
        output = (output + text).slice(-4000);
        if (/Server: +\S+:\d+/.test(output)) resolve(() => Promise.all([killNow(), closed]));
      });
    closed.then(() => reject(new Error(`The Temporal server did not start: ${output}`)), reject);
  });
}

/**
 * Starts a server, which the caller must `stop`. `kill` and `restart` keep its address and, if it is `onDisk`, its data.
 * `config` holds dynamic configuration values.
 */
export async function startTemporal({ onDisk = false, config = {} } = {}) {
  requireProgram("temporal");
  const folder = mkdtempSync(join(tmpdir(), "covey-temporal-"));
  const values = Object.entries({ "frontend.enableServerVersionCheck": false, ...config });
  const flags = [
    ...values.flatMap(([key, value]) => ["--dynamic-config-value", `${key}=${JSON.stringify(value)}`]),
    ...(onDisk ? ["--db-filename", join(folder, "temporal.db")] : []),
  ];
  let port;
  let end;
  // Another process may take one of the server's ports before the server does, which then exits.
  for (let tries = 1; !end; tries++) {
    port = await freePort();
    end = await launch(port, folder, flags).catch((error) => (tries < 4 ? null : Promise.reject(error)));
  }
  return {
    address: `127.0.0.1:${port}`,
    port,
    kill: () => end(),
    async restart() {
      await end();
      end = await launch(port, folder, flags);
    },
    async stop() {
      await end();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

/**
 * Call it at the top of a file, whose tests then share one server. During a test the result has the server's `address`,
 * and `remote`: settings with a task queue of that test's own.
 */
export function sharedTemporal(options) {
  const shared = {};
  let server;
  let tests = 0;
  beforeEach(async () => {
    requireProgram("temporal");
    server ??= startTemporal(options);
    const { address, port } = await server;
    Object.assign(shared, { address, port, remote: { address, namespace: "default", taskQueue: `test-${++tests}` } });
  });
  afterAll(async () => (await server)?.stop());
  return shared;
}
