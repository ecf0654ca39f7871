import { AcpServer } from "../acp/server.ts";
import { deferred } from "../base/async.ts";
import { UsageError } from "../base/errors.ts";
import { logLine } from "../print/output.ts";
import { EXIT_CODES } from "./exit-codes.ts";
import { type Flags, sessionOptionsOf } from "./flags.ts";
import { withSocketLauncher } from "./open-runtime.ts";
import { STOP_SIGNALS } from "./stop-signals.ts";

/**
 * Returns the exit code. Each session runs in a process of its own, so nothing that an extension prints can reach this
 * one's standard output.
 */
export function acp(flags: Flags): Promise<number> {
  if (flags.continue || flags.resume || flags.recover)
    throw new UsageError("The editor chooses the session. Leave out -c, -r and --recover.");
  return withSocketLauncher(async (launcher) => {
    const stopped = deferred();
    for (const signal of STOP_SIGNALS) process.once(signal, () => stopped.resolve());
    process.stdout.once("error", () => stopped.resolve());
    const server = new AcpServer(launcher, sessionOptionsOf(flags), process.stdout);
    for (const id of await server.serve(process.stdin, stopped.promise))
      logLine(`Session ${id} goes on. "covey attach ${id}" shows it, and "covey stop ${id}" ends it.`);
    return EXIT_CODES.done;
  });
}
