import { existsSync } from "node:fs";
import { messageOf } from "../base/errors.ts";
import { oneLine } from "../base/text.ts";
import type { Server } from "../contract/tool-sources.ts";
import { type Environment, KEEP_OPEN, NO_RC, type Processes } from "./processes.ts";

const STDERR_KEPT = 600;

/** Ends the server's whole group when Covey dies. The end of the input would not tell: a server that hangs never reads that far. */
const WATCHDOG = "trap '' TERM; read -r <&3; kill -TERM 0; sleep 1; kill -KILL 0";

export function startServer(
  processes: Processes,
  command: readonly string[],
  cwd: string,
  env: Environment = {},
): Server {
  const group = processes.start(
    "bash",
    [...NO_RC, "-c", `( (${WATCHDOG}) &>/dev/null & ); exec "$@" 3<&-`, "covey", ...command],
    cwd,
    env,
    KEEP_OPEN,
  );
  let stderr = "";
  group.stderr.setEncoding("utf8").on("data", (text: string) => {
    stderr = (stderr + text).slice(-STDERR_KEPT);
  });
  const ended = group.ended.then(
    ({ code, signal }) => {
      if (code === 127 && /exec: .*not found|No such file/.test(stderr))
        return `${command[0]} was not found.${/ /.test(command[0] ?? "") ? ' Its arguments go in "args".' : ""}`;
      return signal ? `It was ended by ${signal}.` : `It exited with ${code}. ${oneLine(stderr, STDERR_KEPT)}`.trim();
    },
    (error) => (existsSync(cwd) ? messageOf(error) : `Its directory ${cwd} does not exist.`),
  );
  return { write: (data) => void group.stdin?.write(data), stdout: group.stdout, ended, stop: () => group.stop() };
}
