import { expect, test } from "vitest";
import { createParcels, signal } from "../../support/parcels.js";
import { filesIn } from "../../support/repository.js";

const SECRET = "Zq8fK2mW9xT4vB7nR1cY";

test("modes, links, odd names and deletions come back, and receiving again changes nothing", async () => {
  const p = await createParcels({
    files: { "gone.txt": "x\n", "run.sh": "x\n", "dir/a": "a\n", ".gitignore": "*.log\n" },
  });
  const { worktree, sent, result } = await p.turn(`rm -r gone.txt dir; chmod +x run.sh; ln -s run.sh dir; echo x > x.log
    echo odd > $'-a "b"\\n:é'; mkdir node_modules; echo x > node_modules/x; git add run.sh; git commit -qm Mine`);
  const expected = { ".gitignore": "*.log\n", "run.sh": "+x x\n", dir: "-> run.sh", '-a "b"\n:é': "odd\n" };
  expect(filesIn(worktree.cwd)).toEqual(expected);
  expect(worktree.changedFiles).toContain("gone.txt");
  await p.files.forget("a");
  p.run(worktree, "echo later > run.sh");
  await p.files.receive(worktree, sent, result, signal);
  await p.merge(worktree);
  expect(p.local()).toEqual({ ...expected, "run.sh": "+x later\n" });
});

test.each([
  ["file", "echo worker > private.txt"],
  ["folder", "mkdir -p private.txt; echo worker > private.txt/a"],
])(
  "a new %s where the user's own file lies is a conflict, which does not show the worker that file",
  async (_, command) => {
    const p = await createParcels({ merge: { onConflict: "agent" } });
    p.sh("echo PRIVATE > private.txt");
    const { worktree } = await p.turn(command);
    expect((await p.merge(worktree)).kind).toBe("send back");
    await p.turn(command, worktree);
    await p.merge(worktree);
    expect([p.local(), p.hubHolds("PRIVATE")]).toEqual([{ "private.txt": "PRIVATE\n" }, false]);
  },
);

test("an edit of a file that stayed behind is merged with the user's version", async () => {
  const p = await createParcels({ files: { "a.txt": "1\n2\n3\n4\n5\n" } });
  p.secrets.addKey(SECRET);
  p.sh(`echo ${SECRET} >> a.txt`);
  await p.merge((await p.turn("printf 'one\n2\n3\n4\n5\n' > a.txt")).worktree);
  expect(p.local()).toEqual({ "a.txt": `one\n2\n3\n4\n5\n${SECRET}\n` });
});

test("the worker's secrets stay there, and the files that hold them do not look deleted", async () => {
  const p = await createParcels({ files: { "a.txt": "a\n" }, workerEnv: { DEPLOY_TOKEN: SECRET } });
  const { worktree } = await p.turn(`echo ${SECRET} | tee a.txt b.txt; echo A=1 > .env; echo c > c.txt`);
  expect([filesIn(worktree.cwd), p.hubHolds(SECRET)]).toEqual([{ "a.txt": "a\n", "c.txt": "c\n" }, false]);
  expect(worktree.record.notes.join()).toMatch(/\.env.*a\.txt.*b\.txt were left out/);
});

test("a result with another hash, a foreign ref or a path into .git is refused", async () => {
  const p = await createParcels({ files: { "a.txt": "a\n" } });
  const worktree = await p.open();
  const sent = await p.send(worktree);
  const ref = sent.ref.replace(/task$/, "result-1");
  const commit = p.sh(
    `inner=$(printf '100644 blob %s\tconfig\n' $(git rev-parse main:a.txt) | git mktree)
    files=$(git commit-tree -m x -p ${sent.commit}^ $(printf '040000 tree %s\t.GIT\n' $inner | git mktree))
    git update-ref ${ref} $(git commit-tree -m x -p $files ${sent.commit}^{tree}); git rev-parse ${ref}`,
    p.hub,
  );
  const receive = (result) => p.files.receive(worktree, sent, result, signal);
  await expect(receive({ ref, commit: "1".repeat(40) })).rejects.toThrow("does not hold the commit");
  await expect(receive({ ref: "refs/heads/main", commit })).rejects.toThrow("not under Covey's refs");
  await expect(receive({ ref, commit })).rejects.toThrow("writes to .GIT/config");
  await expect(p.checkOut({ ...sent, commit })).rejects.toThrow("does not hold the commit");
  expect(filesIn(worktree.cwd)).toEqual({ "a.txt": "a\n" });
});

test("a remote child's worktree gets no dependencies, included files or setup", async () => {
  const p = await createParcels({
    files: { ".gitignore": "*\n!.gitignore\n" },
    worktree: { setup: "touch set-up", include: ["local"] },
  });
  p.sh("mkdir node_modules; touch node_modules/x local");
  expect(Object.keys(filesIn((await p.open()).cwd))).toEqual([".gitignore"]);
});
