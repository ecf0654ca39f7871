import { UsageError } from "../base/errors.ts";
import { plain } from "../base/plain.ts";
import type { Place } from "../runtime/sessionless.ts";
import { describeKept, type KeptWorktrees } from "../workspace/kept.ts";
import { NoWorktrees } from "../workspace/repository.ts";
import { EXIT_CODES } from "./exit-codes.ts";
import { STOP_SIGNALS } from "./interruption.ts";
import { withRuntime } from "./open-runtime.ts";
import { printLine, warn } from "./terminal-text.ts";

export const WORKTREE_ACTIONS = ["list", "diff", "merge", "keep", "discard"] as const;

export interface WorktreeRequest {
  action: (typeof WORKTREE_ACTIONS)[number];
  id: string | undefined;
  asJson: boolean;
}

/** Returns the exit code. */
export async function manageWorktrees(place: Place, request: WorktreeRequest): Promise<number> {
  const { action, id, asJson } = request;
  if (action !== "list" && !id) throw new UsageError(`Say which: covey worktrees ${action} <id>`);
  if (action !== "list" && asJson) throw new UsageError("--json is only for the list.");
  const stop = new AbortController();
  for (const signal of STOP_SIGNALS) process.once(signal, () => stop.abort());
  try {
    await withRuntime((runtime) =>
      runtime.withKeptWorktrees({ ...place, warn }, (kept) => act(kept, request, stop.signal)),
    );
    return EXIT_CODES.done;
  } catch (error) {
    if (error instanceof NoWorktrees) throw new UsageError(`There are no worktrees here, as ${error.message}.`);
    if (!stop.signal.aborted) throw error;
    warn("interrupted. Nothing was merged.");
    return EXIT_CODES.interrupted;
  }
}

async function act(kept: KeptWorktrees, { action, id = "", asJson }: WorktreeRequest, signal: AbortSignal) {
  if (action === "list") printLine(asJson ? JSON.stringify(kept.list()) : describeKept(kept.list()));
  else if (action === "diff") printPatch(await kept.diff(id));
  else if (action === "merge") printLine(await kept.merge(id, { signal, tell: warn }));
  else printLine(await kept[action](id));
}

/** A pipe gets the very bytes, so that `git apply` can take them. */
function printPatch(patch: Buffer): void {
  process.stdout.write(process.stdout.isTTY ? plain(patch.toString()) : patch);
}
