import { Console } from "node:console";
import { DelegationServer } from "../../mcp-server/server.ts";
import { nestingDepth } from "../../process/nesting.ts";
import { type Flags, sessionOptionsOf } from "../flags.ts";
import { withSocketLauncher } from "../open-runtime.ts";

/** `covey mcp serve`. Sessions run in processes of their own, so however this one ends, their work goes on. */
export async function serve(flags: Flags): Promise<void> {
  const options = { ...sessionOptionsOf(flags), depth: nestingDepth(process.env, { isThorough: true }) };
  // Standard output carries the protocol alone.
  globalThis.console = new Console(process.stderr);
  await withSocketLauncher((launcher) => new DelegationServer(launcher, options).serve(process.stdin, process.stdout));
}
