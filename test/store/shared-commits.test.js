import { expect, onTestFinished, test, vi } from "vitest";
import { Secrets } from "../../src/secrets/secrets.ts";
import { Database, IN_MEMORY, StoreError } from "../../src/store/database.ts";
import { SharedCommits } from "../../src/store/shared-commits.ts";

async function open() {
  const db = await Database.open(IN_MEMORY, ["CREATE TABLE notes (text TEXT NOT NULL)"], new Secrets());
  onTestFinished(() => db.close());
  const run = vi.spyOn(db, "run");
  return {
    commits: new SharedCommits(db),
    write: (text) => db.run("INSERT INTO notes VALUES (?)", text),
    notes: () => db.all("SELECT text FROM notes").map(({ text }) => text),
    commitCount: () => run.mock.calls.filter(([sql]) => sql === "COMMIT").length,
  };
}

test("changes that are made together share one commit, in order, and resolve only after it", async () => {
  const { commits, write, notes, commitCount } = await open();
  const add = (text) => commits.add(() => write(text)).then((row) => [row, commitCount()]);
  expect(await Promise.all(["a", "b", "c"].map(add))).toEqual([
    [1, 1],
    [2, 1],
    [3, 1],
  ]);
  expect(await add("d")).toEqual([4, 2]);
  expect(notes()).toEqual(["a", "b", "c", "d"]);
});

test.each([[[]], [["a", "c"]]])("a change that throws is rolled back whole, and the others %j stay", async (others) => {
  const { commits, write, notes } = await open();
  const before = others.slice(0, 1).map((text) => commits.add(() => write(text)));
  const failing = commits.add(() => {
    write("b");
    throw new Error("halfway");
  });
  const after = others.slice(1).map((text) => commits.add(() => write(text)));
  await expect(failing).rejects.toThrow("halfway");
  await Promise.all([...before, ...after]);
  expect(notes()).toEqual(others);
});

test("a failure of the store rejects every change of the commit, and stores none", async () => {
  const { commits, write, notes } = await open();
  const results = await Promise.allSettled(["a", null, "c"].map((text) => commits.add(() => write(text))));
  expect(results.map(({ reason }) => reason instanceof StoreError)).toEqual([true, true, true]);
  expect(notes()).toEqual([]);
});
