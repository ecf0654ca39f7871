import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { changeStampOf } from "../../../src/base/change-stamp.ts";
import { FileLister } from "../../../src/workspace/git/file-lister.ts";
import { Git } from "../../../src/workspace/git/git.ts";
import { GitInspector } from "../../../src/workspace/git/inspector.ts";
import { scratch } from "../../support/folders.js";
import { asRepository } from "../../support/repository.js";

function createRepository(files) {
  const place = asRepository(scratch(files));
  const checkout = { root: place.cwd, gitDir: join(place.cwd, ".git") };
  return { ...place, checkout, env: { PATH: process.env.PATH, HOME: place.userHome } };
}

test("a listing tells names apart that sort next to each other, and has a file in a conflict once", async () => {
  const { sh, checkout, env } = createRepository({ "a.b/c": "", a0: "", "b/c/d": "", "tab\there": "", z: "1\n" });
  sh(
    "git checkout -qb other; echo 2 > z; git commit -qam Two; git checkout -q main; echo 3 > z; git commit -qam Three",
  );
  sh("git merge other || true; mkdir a; touch a/new");
  const { tracked, untracked } = await new FileLister().list(
    Git.of(checkout, { env, gitGuard: null }),
    checkout.gitDir,
  );
  expect([tracked.paths(), untracked]).toEqual([["a.b/c", "a0", "b/c/d", "tab\there", "z"], ["a/new"]]);
  expect(["a", "a.b", "b", "b/c", "z"].filter((name) => tracked.hasAnyBelow(name))).toEqual(["a.b", "b", "b/c"]);
  const theirs = ["z", { tag: "M", mode: "100644", oid: sh("git rev-parse other:z") }];
  expect([[...tracked.entriesAt(["0", "a", "z", "zz"])], tracked.unusual]).toEqual([[theirs], [theirs]]);
});

/** Returns a function that lists the repository with one lister, once a change to the index would show in its stamp. */
function listingOf({ checkout, env }) {
  const lister = new FileLister();
  return async () => {
    await vi.waitUntil(() => changeStampOf(join(checkout.gitDir, "index")));
    return lister.list(Git.of(checkout, { env, gitGuard: null }), checkout.gitDir);
  };
}

test("the tracked files are listed again only after the index has changed, and the others each time", async () => {
  const repository = createRepository({ a: "" });
  const list = listingOf(repository);
  const first = await list();
  repository.sh("touch b '? c'");
  const second = await list();
  expect(second.tracked).toBe(first.tracked);
  expect([first.untracked, second.untracked]).toEqual([[], ["? c", "b"]]);
  repository.sh("git add b");
  const third = await list();
  expect([third.tracked.paths(), third.untracked]).toEqual([["a", "b"], ["? c"]]);
});

test("a file outside a sparse checkout is listed as such after it has come and gone", async () => {
  const repository = createRepository({ "in/a": "", "out/b": "" });
  const list = listingOf(repository);
  repository.sh("git sparse-checkout set in; mkdir out; touch out/b");
  await list();
  repository.sh("rm out/b");
  expect((await list()).tracked.unusual).toMatchObject([["out/b", { tag: "S" }]]);
});

test("a submodule that is added after an inspection is found by the next", async () => {
  const { sh, checkout, env } = createRepository({ a: "" });
  const inspector = new GitInspector(env);
  async function inspected() {
    await vi.waitUntil(() => changeStampOf(join(checkout.gitDir, "index")));
    return (await inspector.withSubmodules(checkout)).length;
  }
  expect(await inspected()).toBe(1);
  sh("git init -q sub; git -C sub commit -qm First --allow-empty; git add sub");
  expect(await inspected()).toBe(2);
});
