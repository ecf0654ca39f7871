import { expect, onTestFinished, test } from "vitest";
import { Secrets } from "../../src/secrets/secrets.ts";
import { prune } from "../../src/session/prune.ts";
import { Store } from "../../src/store/store.ts";
import { scratch } from "../support/folders.js";
import { rowsReadBy } from "../support/row-count.js";

test("pruning does not read every worktree and branch for each session", async () => {
  const [{ home, cwd }, store] = [scratch(), await Store.inMemory(new Secrets())];
  onTestFinished(() => store.close());
  for (let n = 0; n < 50; n++) {
    const id = `session-${n}`;
    store.sessions.save({ id, cwd, choices: { branch: id }, usedAt: 0, scopeId: null });
    store.branches.save({ id, session: id, root: `${cwd}/${id}`, request: null });
    if (n % 2) store.worktrees.save({ id, session: id, agent: null, state: "kept" });
  }
  const rows = await rowsReadBy(() => expect(prune({ store, home }, 1).removed).toBe(25));
  expect([rows < 50 * 6, store.branches.all().length]).toEqual([true, 25]);
});
