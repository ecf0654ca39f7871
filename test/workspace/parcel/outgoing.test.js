import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { createParcels, signal } from "../../support/parcels.js";

const SECRET = "Zq8fK2mW9xT4vB7nR1cY";

test("tracked files and agents' files travel, but not the user's other files, secrets or unpushed history", async () => {
  const p = await createParcels({
    files: {
      ".gitignore": "*.log\n",
      "a.txt": "one\n",
      "config.js": "none\n",
      ".env.production": "MODE=1\n",
      "app/.env": "A=1\n",
    },
  });
  await p.merge(await p.openLocal("echo made > made.txt; echo IGNORED > made.log; git add -f made.log"));
  p.sh(`echo HISTORY > old.txt; git add old.txt; git commit -qm Unpushed; git rm -q old.txt; git commit -qm Again
    echo PRIVATE > untracked.txt; git add untracked.txt; git commit -qm Oops; git rm -q --cached untracked.txt
    echo two > a.txt; echo staged > staged.txt; git add staged.txt; echo PRIVATE > private.txt; echo IGNORED > x.log
    echo MODE=CHANGED > .env.production; mkdir deep; echo API_TOKEN=${SECRET} > deep/.env; echo ${SECRET} > config.js`);
  const { seen, worktree, sent } = await p.turn("echo three > a.txt");
  expect(seen).toEqual({
    ...{ ".gitignore": "*.log\n", "a.txt": "two\n", "staged.txt": "staged\n", "made.txt": "made\n" },
    ...{ "config.js": "none\n", ".env.production": "MODE=1\n", "app/.env": "A=1\n" },
  });
  expect(["HISTORY", "Unpushed", "PRIVATE", "IGNORED", "CHANGED", SECRET].filter(p.hubHolds)).toEqual([]);
  expect(p.sh(`git rev-parse ${sent.commit}~2`)).toBe(p.sh("git rev-parse main", p.hub));
  expect(p.warnings.join()).toMatch(/lacks \.env\.production.*config\.js/);
  const before = p.local();
  await p.merge(worktree);
  expect(p.local()).toEqual({ ...before, "a.txt": "three\n" });
});

test("a note of tens of megabytes arrives, without its secrets", async () => {
  const p = await createParcels();
  p.secrets.addKey(SECRET);
  const text = "é long\n".repeat(2_500_000);
  const { note } = await p.checkOut(await p.send(await p.open(), { text, key: SECRET }));
  expect([note.text === text, note.key]).toEqual([true, "[key hidden]"]);
});

test("a parcel builds on a branch that has moved on, and on nothing where the remote is empty", async () => {
  const p = await createParcels({ files: { "a.txt": "one\n" } });
  p.sh("git update-ref refs/heads/main $(git commit-tree -p main -m Later main^{tree})", p.hub);
  const worktree = await p.open();
  expect(p.sh(`git rev-parse ${(await p.send(worktree)).commit}~2`)).toBe(p.sh("git rev-parse HEAD"));
  p.sh("git update-ref -d refs/heads/main", p.hub);
  p.passDays(1);
  const { sent, seen } = await p.turn("true", worktree);
  expect([p.sh(`git rev-list --count ${sent.commit}`), seen]).toEqual(["2", { "a.txt": "one\n" }]);
});

test("Covey's pushes run no hook, take no tag along, and leave no ref or FETCH_HEAD here", async () => {
  const p = await createParcels({ authority: { isTrusted: true, mode: "auto" } });
  p.sh(`git tag -am v1 v1; git config push.followTags true; git config push.gpgSign true
    git config --add remote.origin.fetch '+refs/covey/*:refs/remotes/covey/*'
    printf '#!/bin/sh\nexit 1\n' > .git/hooks/pre-push; chmod +x .git/hooks/pre-push`);
  const refs = p.sh("git for-each-ref");
  await p.turn("echo new > new.txt");
  expect(p.sh("git for-each-ref; ls .git/FETCH_HEAD 2>/dev/null || true")).toBe(refs);
  await p.files.forget("a");
  expect(p.sh("git for-each-ref --format='%(refname)'", p.hub)).toBe("refs/heads/main");
});

test("children that start together share their files and a few pushes", async () => {
  const p = await createParcels({ files: { "a.txt": "one\n" } });
  p.sh("echo two > a.txt; printf '#!/bin/sh\necho >> pushes\n' > $HOOK; chmod +x $HOOK", p.cwd, {
    HOOK: `${p.hub}/hooks/pre-receive`,
  });
  const worktree = await p.open();
  const agents = Array.from({ length: 12 }, (_, at) => `a${at}`);
  const sent = await Promise.all(agents.map((agent) => p.send(worktree, { agent }, agent)));
  expect(new Set(p.sh(`git rev-parse ${sent.map(({ commit }) => `${commit}^`).join(" ")}`).split("\n")).size).toBe(1);
  await Promise.all(agents.map((agent) => p.files.forget(agent)));
  expect(p.refs()).toEqual([]);
  expect(Number(p.sh("wc -l < pushes", p.hub))).toBeLessThan(agents.length);
});

test("an agent's refs go with those of its lost attempts, and only stale ones of others are swept", async () => {
  const p = await createParcels();
  const worktree = await p.open();
  const others = p.filesFor("origin", "other");
  await others.send(worktree, { agent: "old", turn: 1 }, {}, signal);
  p.passDays(8);
  const fresh = await others.send(worktree, { agent: "fresh", turn: 1 }, {}, signal);
  p.sh("git update-ref refs/covey/abc main", p.hub);
  const checkout = await p.checkOut(await p.send(worktree));
  await checkout.sendBack({}, 1, signal);
  await p.files.forget("a");
  // A frozen worker wakes.
  await checkout.sendBack({}, 2, signal);
  expect(p.refs()).toEqual(["refs/covey/abc", fresh.ref]);
});

test("the remote is a name, a path or a URL, whose login is dropped, and has no default", async () => {
  const p = await createParcels();
  const nameOf = (setting) => p.filesFor(setting).repository();
  for (const setting of ["origin", `${p.hub}/`, `file://${p.hub}`]) expect(await nameOf(setting)).toBe(p.hub);
  expect(await nameOf(`https://me:${SECRET}@git.example.test/a.git`)).toBe("https://git.example.test/a.git");
  expect(p.secrets.redact(SECRET)).not.toBe(SECRET);
  expect(await nameOf("git@git.example.test:a.git")).toBe("git.example.test:a.git");
  await expect(nameOf(undefined)).rejects.toThrow(/remote\.gitRemote.*no default, because your uncommitted work/);
  await expect(nameOf("orign")).rejects.toThrow("neither a remote of this repository");
  p.sh("git config remote.origin.pushurl no_push");
  await expect(nameOf("origin")).rejects.toThrow("but pushes to");
});

test("an untrusted repository's settings cannot make a push run a program or go elsewhere", async () => {
  const p = await createParcels();
  p.sh("git config remote.origin.receivepack 'touch ran; git-receive-pack'; git init -q --bare .git/inner.git");
  await p.send(await p.open());
  expect(p.local()).toEqual({});
  await expect(p.filesFor(".git/inner.git").repository()).rejects.toThrow(/inside the project.*not trusted/);
  p.sh(`git config url.${p.cwd}/.git/inner.git.pushInsteadOf ${p.hub}`);
  await expect(p.filesFor("origin").repository()).rejects.toThrow(/redirect it.*not trusted/);
});

test("the clear text of an encrypted file travels in neither direction", async () => {
  const p = await createParcels({
    authority: { isTrusted: true, mode: "auto" },
    before: `git config filter.crypt.clean 'tr a-z n-za-m'; git config filter.crypt.smudge 'tr a-z n-za-m'
      git config filter.turn.clean rev; git config filter.turn.smudge rev
      printf '*.enc filter=crypt\n*.rev filter=turn\n' > .gitattributes; echo old > a.enc; git add -A; git commit -qm Filters`,
  });
  p.sh("echo cleartext > a.enc");
  const { worktree, seen } = await p.turn("echo cleartext > b.enc; echo abc > c.rev");
  expect(seen["a.enc"]).toBe("pyrnegrkg\n");
  expect(worktree.record.notes.join()).toMatch(/runs no git filter.*a\.enc.*b\.enc were left out/);
  p.run(worktree, "rm .gitattributes; touch a.enc");
  await p.send(worktree);
  expect(p.hubHolds("cleartext")).toBe(false);
  expect(p.run(worktree, "cat c.rev")).toBe("abc");
});

test("a checked-out submodule travels as files, and a sparse, shallow checkout as a whole", async () => {
  const p = await createParcels({
    files: { "in/a.txt": "a\n", "out/b.txt": "b\n" },
    before: `git init -q ../lib; (cd ../lib; echo l > l.txt; git add -A; git commit -qm Lib)
      git submodule add -q ../lib in/lib; git commit -qm Submodule`,
  });
  p.sh("git rev-parse HEAD > .git/shallow; git sparse-checkout set in; echo PRIVATE > in/lib/private.txt");
  const { seen, worktree } = await p.turn(
    "echo more >> in/lib/l.txt; echo more >> in/a.txt; echo more >> out/b.txt",
    await p.open({ cwd: `${p.cwd}/in` }),
  );
  expect(Object.keys(seen).sort()).toEqual([".gitmodules", "in/a.txt", "in/lib/l.txt", "out/b.txt"]);
  expect((await worktree.work()).paths).toEqual(["in/a.txt", "in/lib/l.txt", "out/b.txt"]);
  await p.merge(worktree);
  expect(p.local()).toMatchObject({ "in/a.txt": "a\nmore\n", "in/lib/l.txt": "l\nmore\n" });
});

test("a remote that wants a login gets no prompt, an error shows no login, and a stop does not wait for the remote", async () => {
  const p = await createParcels({ authority: { isTrusted: true, mode: "auto" } });
  const stop = new AbortController();
  const server = createServer(({ url }, response) =>
    url.startsWith("/silent")
      ? stop.abort(new Error("Stopped"))
      : response.writeHead(401, { "www-authenticate": "Basic" }).end(),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const host = `127.0.0.1:${server.address().port}`;
  p.sh(`printf '#!/bin/sh\ntouch asked\n' > .git/ask; chmod +x .git/ask; git config core.askPass $PWD/.git/ask`);
  const worktree = await p.open();
  const send = (url) => p.filesFor(url).send(worktree, { agent: "a", turn: 1 }, {}, stop.signal).catch(String);
  const error = await send(`http://${SECRET}@${host}/a.git`);
  expect(error).toContain(`Could not read the git remote http://${host}/a.git`);
  expect([error.includes(SECRET), p.local()]).toEqual([false, {}]);
  expect(await send(`http://${host}/silent.git`)).toBe("Error: Stopped");
});
