import { expect, test } from "vitest";
import { call } from "../support/script.js";
import { createWorld } from "../support/world.js";

test("an agent cannot read the private key of the connection to the server", async () => {
  const w = await createWorld({ script: { main: [call("read", { path: "../certs/client.txt" })] } });
  w.write("../certs/client.txt", "KEY-BYTES");
  const tls = { keyFile: w.path("../certs/client.txt"), certFile: w.path("../certs/client.crt") };
  w.configure({ remote: { tls } });
  const { refused } = await w.run();
  expect(refused).toMatchObject([{ tool: "read", reason: expect.stringContaining("credentials") }]);
  expect(w.model.of("main").at(-1).heard).not.toContain("KEY-BYTES");
});
