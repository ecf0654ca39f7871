import { spawn } from "node:child_process";
import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { SEND_LISTENERS } from "../../../src/sandbox/linux/namespaces.ts";

test("the helper that opens a sandbox's ports exits if Covey dies before it has taken one", async () => {
  // A plain socket as the channel, so that nothing acknowledges the port.
  const helper = spawn(process.execPath, ["-e", SEND_LISTENERS, "0"], {
    env: { NODE_CHANNEL_FD: "3" },
    stdio: ["ignore", "ignore", "ignore", "pipe"],
  });
  onTestFinished(() => helper.kill("SIGKILL"));
  await once(helper.stdio[3], "data");
  helper.stdio[3].destroy();
  const [, signal] = await once(helper, "exit");
  expect(signal).toBe(null);
});
