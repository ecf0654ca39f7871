import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { WarmClone } from "../../src/worker/warm-clone.ts";
import { createParcels, signal } from "../support/parcels.js";
import { filesIn } from "../support/repository.js";

test("the next task reuses the folder, and finds nothing of the last one's files, refs, settings or objects", async () => {
  const p = await createParcels({ files: { "same.txt": "s\n", "dir/a.txt": "a\n", ".gitignore": "*.log\n" } });
  const first = await p.turn(`echo FIRST | tee dir/a.txt new.txt x.log; git add -A; git commit -qm Mine; git branch mine
    git config mine.is here; git init -q dir; mkdir -p locked/in; chmod 500 locked`);
  const { ino } = statSync(join(first.root, "same.txt"));
  // As a crash would leave it.
  p.sh("touch ../index.lock; mkdir .git; echo junk > .git/config", first.root);
  const second = await p.turn(`git status --short; git for-each-ref; git config mine.is || true; ls -A dir
    git cat-file --batch-all-objects --batch | grep -a FIRST || true`);
  expect([second.root, second.seen, second.output]).toEqual([first.root, first.seen, "a.txt"]);
  expect(statSync(join(first.root, "same.txt")).ino).toBe(ino);
});

test("tasks that run together, also in two workers with one user directory, get a folder each", async () => {
  const p = await createParcels({ files: { "a.txt": "a\n" } });
  const sent = await p.send(await p.open(), { n: 1 });
  const other = await WarmClone.open(`file://${p.hub}`, p.runtime);
  const checkouts = await Promise.all([p.checkOut(sent), p.checkOut(sent), other.checkOut(sent, signal)]);
  expect([other.repository, new Set(checkouts.map(({ root }) => root)).size]).toEqual([p.hub, 3]);
  for (const { root, note } of checkouts) expect([filesIn(root), note]).toEqual([{ "a.txt": "a\n" }, { n: 1 }]);
  await checkouts[2].release();
  await expect(WarmClone.open(`${p.hub}-missing`, p.runtime)).rejects.toThrow("Could not read the git remote");
});

test("the worker's git runs nothing that the agent has set up", async () => {
  const p = await createParcels({ files: { "a.txt": "a\n" } });
  const mark = join(p.userHome, "ran");
  p.sh(`git config --global filter.mine.clean 'touch ${mark}; cat'`);
  const { worktree } = await p.turn(`git init -q nested; git -C nested commit -qm x --allow-empty
    for at in . nested; do git -C $at config core.fsmonitor 'touch ${mark}'; done
    echo b > a.txt; echo 'late.txt filter=mine' > .gitattributes; echo x > late.txt
    git config filter.mine.clean 'touch ${mark}; cat'`);
  expect(existsSync(mark)).toBe(false);
  expect(worktree.record.notes.join()).toContain("were left out: nested/");
});

test("the worker's setup runs for each task, is not the agent's work, and keeps dependencies that no task changed", async () => {
  const setup = "mkdir -p node_modules; echo run >> node_modules/runs; echo x > generated.txt; echo set >> a.txt";
  const workerSettings = { worktree: { setup }, permissions: { mode: "auto" } };
  const p = await createParcels({ files: { "a.txt": "a\n" }, workerSettings });
  const first = await p.turn("mkdir node_modules/.cache; echo x > node_modules/.cache/x; echo b > b.txt");
  expect(filesIn(first.worktree.cwd)).toEqual({ "a.txt": "a\n", "b.txt": "b\n" });
  const second = await p.turn("echo planted > node_modules/planted");
  expect(second.seen).toEqual({ ...first.seen, "node_modules/runs": "run\nrun\n" });
  expect((await p.turn("true")).seen).toEqual(first.seen);
});
