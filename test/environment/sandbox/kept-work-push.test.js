import { expect, test, vi } from "vitest";
import { refusalOfKeptWorkPush } from "../../../src/environment/sandbox/kept-work-push.ts";
import { scratch } from "../../support/folders.js";
import { lines } from "../../support/guards.js";
import { asRepository, createRepositoryWorld } from "../../support/repository.js";
import { bash, GO } from "../../support/script.js";

const MIRROR_THE_REST = "git push --prune ../remote '+refs/*:refs/*' '^refs/covey/*'";

test("only a push that would take along a ref of Covey's is refused", async () => {
  const p = asRepository(scratch({ a: "1" }));
  p.sh("git config remote.backup.mirror true; git config remote.all.push 'refs/*:refs/*'; git init -q other");
  const machine = { ...p, env: { PATH: process.env.PATH, HOME: p.userHome } };
  const refusedOf = async (commands) => {
    const refused = [];
    for (const command of commands) if (await refusalOfKeptWorkPush(command, p.cwd, machine)) refused.push(command);
    return refused;
  };
  const publishing = lines(`
    git push --mirror origin
    git push backup
    git push all
    git push origin '+refs/*:refs/*'
    git push origin refs/covey/*:refs/covey/*
    git push origin covey/one:refs/heads/one
    sh -c 'git send-pack --mirror ../remote'`);
  const others = lines(`
    git push origin main
    git push all main
    git push origin 'refs/heads/*:refs/heads/*'
    git push origin covey/branch
    git push origin covey/both
    git push "$(cat remote)" main
    git push -u origin "$(git branch --show-current)"
    git push origin :refs/covey/one
    git push --delete origin refs/covey/one
    git push --dry-run --mirror origin
    git -C other push --mirror origin
    ${MIRROR_THE_REST}`);
  expect(await refusedOf(publishing.slice(0, 1))).toEqual([]);
  p.sh("git update-ref refs/covey/one HEAD; git update-ref refs/covey/both HEAD; git branch covey/both");
  expect(await refusedOf([...publishing, ...others])).toEqual(publishing);
});

test("in auto mode too, and the push that the refusal names mirrors all else", async () => {
  const w = await createRepositoryWorld({
    files: { a: "1\n" },
    settings: { permissions: { mode: "auto" } },
    script: { main: [bash("git push --mirror ../remote"), bash(MIRROR_THE_REST)] },
  });
  w.sh("git init -q --bare ../remote; git tag v1; git update-ref refs/covey/one HEAD");
  const { refused } = await w.run();
  expect(refused).toMatchObject([{ reason: expect.stringContaining("'+refs/*:refs/*' '^refs/covey/*'") }]);
  expect(w.sh("git -C ../remote for-each-ref --format='%(refname)'")).toBe("refs/heads/main\nrefs/tags/v1");
});

test("nobody is asked about a push that is refused anyway", async () => {
  const w = await createRepositoryWorld({
    files: { a: "1\n" },
    settings: { permissions: { mode: "ask" } },
    script: { main: [bash("git push --mirror ../remote")] },
  });
  w.sh("git init -q --bare ../remote; git update-ref refs/covey/one HEAD");
  const approve = vi.fn(async () => "once");
  const { refused } = await w.run(GO, { approve });
  expect(refused).toMatchObject([{ reason: expect.stringContaining("refs/covey/*") }]);
  expect(approve).not.toHaveBeenCalled();
});
