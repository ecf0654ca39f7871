// `covey worker`: runs other machines' children until a signal tells it to drain.
import { messageOf, UsageError } from "../base/errors.ts";
import { logLine } from "../print/output.ts";
import { runWorker } from "../worker/worker.ts";
import { EXIT_CODES } from "./exit-codes.ts";
import { type Flags, sessionOptionsOf } from "./flags.ts";
import { withRuntime } from "./open-runtime.ts";
import { STOP_SIGNALS } from "./stop-signals.ts";

const MAX_SLOTS = 256;
/** After the second signal, the process exits by then even if the server does not answer. */
const LEAVE_MS = 8000;

/** Returns the exit code. */
export async function worker(flags: Flags, options: { repo: string[]; slots: string }): Promise<number> {
  const slots = Number(options.slots);
  if (!/^\d+$/.test(options.slots) || slots < 1 || slots > MAX_SLOTS)
    throw new UsageError(`--slots must be a whole number from 1 to ${MAX_SLOTS}.`);
  if (options.repo.some((url) => !url.trim())) throw new UsageError("--repo needs a git URL or a repository's path.");
  const { trust, settings, mode, budget } = sessionOptionsOf(flags);
  return withRuntime(async (runtime) => {
    const log = (line: string) => logLine(`${new Date().toISOString()} ${runtime.services.secrets.redact(line)}`);
    const [drain, leave] = [new AbortController(), new AbortController()];
    function onSignal(): void {
      if (leave.signal.aborted) process.exit(EXIT_CODES.interrupted);
      if (drain.signal.aborted) {
        log("Leaving: the running tasks go to other workers.");
        setTimeout(() => process.exit(EXIT_CODES.interrupted), LEAVE_MS).unref();
        leave.abort();
      } else {
        log("Draining: the running tasks finish, and no new one starts. A second signal gives them up.");
        drain.abort();
      }
    }
    for (const signal of STOP_SIGNALS) process.on(signal, onSignal);
    // A fault in one task's session must not end the others.
    process.on("unhandledRejection", (error) => log(`Unexpected error: ${messageOf(error)}`));
    const turnFlags = { trust, settings, mode, budget };
    await runWorker(runtime, {
      urls: options.repo,
      slots,
      flags: turnFlags,
      log,
      drain: drain.signal,
      leave: leave.signal,
    });
    log("Stopped.");
    return leave.signal.aborted ? EXIT_CODES.interrupted : EXIT_CODES.done;
  });
}
