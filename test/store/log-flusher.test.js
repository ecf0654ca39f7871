import { open } from "node:fs/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { deferred } from "../../src/base/async.ts";
import { Secrets } from "../../src/secrets/secrets.ts";
import { Database } from "../../src/store/database.ts";
import { scratch } from "../support/folders.js";

vi.mock("node:fs/promises", async (original) => ({ ...(await original()), open: vi.fn() }));

test("the log is flushed once after a burst of writes, one flush at a time, and not while nothing is written", async () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const [path, flushed] = [scratch().path("db"), deferred()];
  const file = { datasync: vi.fn(() => flushed.promise), close: vi.fn() };
  open.mockResolvedValue(file);
  const db = await Database.open(path, ["CREATE TABLE notes (text TEXT)"], new Secrets());
  async function flushesAfter(writes) {
    for (let done = 0; done < writes; done++) db.run("INSERT INTO notes VALUES ('a')");
    await vi.runAllTimersAsync();
    return file.datasync.mock.calls.length;
  }

  expect([await flushesAfter(3), await flushesAfter(1)]).toEqual([1, 1]);
  flushed.resolve();
  expect([await flushesAfter(0), await flushesAfter(0)]).toEqual([2, 2]);
  expect(open).toHaveBeenCalledWith(`${path}-wal`, "r+");
  expect(file.close).toHaveBeenCalledTimes(2);

  db.run("INSERT INTO notes VALUES ('b')");
  db.close();
  expect(await flushesAfter(0)).toBe(2);
});
