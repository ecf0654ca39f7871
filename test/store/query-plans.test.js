import { expect, onTestFinished, test, vi } from "vitest";
import { Secrets } from "../../src/secrets/secrets.ts";
import { Database } from "../../src/store/database.ts";
import { Store } from "../../src/store/store.ts";

/** How SQLite runs the one query that `work` makes. */
async function planOf(work) {
  const store = await Store.inMemory(new Secrets());
  onTestFinished(() => store.close());
  const spies = ["get", "all"].map((method) => vi.spyOn(Database.prototype, method));
  work(store);
  const { calls, contexts } = spies.find(({ mock }) => mock.calls.length > 0).mock;
  const [[[sql, ...values]], [db]] = [calls, contexts];
  for (const spy of spies) spy.mockRestore();
  return db.all(`EXPLAIN QUERY PLAN ${sql}`, ...values).map(({ detail }) => detail);
}

test("an agent's last task is found without reading its other mail", async () => {
  for (const work of [({ inbox }) => inbox.lastTask("main", 9), ({ inbox }) => inbox.lastPrompt("main")])
    expect(await planOf(work)).toEqual([expect.stringContaining("INDEX tasks_by_recipient (recipient=?")]);
});

test("a snapshot reads only the calls that may have changed its own place", async () => {
  expect(await planOf(({ ledger }) => ledger.changesIn("session", null))).toEqual([
    expect.stringContaining("(session=?"),
    expect.stringContaining("changes_by_worktree (<expr>=? AND agent=?)"),
  ]);
  const [first] = await planOf(({ ledger }) => ledger.changesIn("session", "worktree"));
  expect(first).toContain("changes_by_worktree (<expr>=?)");
});
