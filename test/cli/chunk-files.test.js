import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { ChunkFiles } from "../../src/cli/loader/chunk-files.ts";
import { scratch } from "../support/folders.js";

test("a running Covey still loads its own code after an upgrade has deleted it", () => {
  const place = scratch({ "command/late.js": "OLD" });
  const [long, short] = [new ChunkFiles(place.path("command")), new ChunkFiles(place.path("command"))];
  long.keepUnread();
  rmSync(place.path("command"), { recursive: true });
  expect(long.read("late.js")).toBe("OLD");
  short.keepUnread();
  expect(() => short.read("late.js")).toThrow("Covey was upgraded or removed while it ran.");
});
