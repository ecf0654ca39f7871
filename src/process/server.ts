// Starts a long-running helper program that talks over stdin and stdout, such as an MCP server.
import { existsSync } from "node:fs";
import { messageOf } from "../base/errors.ts";
import { oneLine } from "../base/text.ts";
import type { Server } from "../contract/tool-sources.ts";
import { type Environment, KEEP_OPEN, NO_RC, type Processes } from "./processes.ts";

const MAX_STDERR_CHARS = 600;

/**
 * A script that kills the server's process group when Covey dies, which closes descriptor 3. Closing stdin is not
 * enough, because a server that hangs never reads to the end of its input.
 */
const WATCHDOG = "trap '' TERM; read -r <&3; kill -TERM 0; command -p sleep 1; kill -KILL 0";

export function startServer(
  processes: Processes,
  command: readonly string[],
  cwd: string,
  env: Environment = {},
  bash = "bash",
): Server & { pid: number | undefined } {
  const processGroup = processes.start(
    bash,
    [...NO_RC, "-c", `( (${WATCHDOG}) &>/dev/null & ); exec "$@" 3<&-`, "covey", ...command],
    cwd,
    env,
    KEEP_OPEN,
  );
  let stderr = "";
  processGroup.stderr.setEncoding("utf8").on("data", (text: string) => {
    stderr = (stderr + text).slice(-MAX_STDERR_CHARS);
  });
  const ended = processGroup.ended.then(
    ({ code, signal }) => {
      if (code === 127 && /exec: .*not found|No such file/.test(stderr))
        return `${command[0]} was not found.${/ /.test(command[0] ?? "") ? ' Its arguments go in "args".' : ""}`;
      return signal
        ? `It was ended by ${signal}.`
        : `It exited with ${code}. ${oneLine(stderr, MAX_STDERR_CHARS)}`.trim();
    },
    (error) => (existsSync(cwd) ? messageOf(error) : `Its directory ${cwd} does not exist.`),
  );
  return {
    pid: processGroup.pid,
    write: (data) => void processGroup.stdin?.write(data),
    stdout: processGroup.stdout,
    ended,
    stop: () => processGroup.stop(),
  };
}
