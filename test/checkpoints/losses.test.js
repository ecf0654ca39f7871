import { rmSync, truncateSync } from "node:fs";
import { expect, test } from "vitest";
import { findLosses } from "../../src/checkpoints/losses/find-losses.ts";
import { Judge } from "../../src/policy/judge.ts";
import { scratch } from "../support/folders.js";
import { lines } from "../support/guards.js";
import { asRepository } from "../support/repository.js";

const IGNORED = `.env data/local.sqlite src/config/local.json node_modules/a/index.js dist/app.js out/app test.log
  src/__pycache__/a.pyc packages/p/dist/p.js`.split(/\s+/);

/** No command runs: each is only judged, as one that would run in the sandbox. */
function project() {
  const gitignore = ".env\ndata/\nlocal.json\nnode_modules\ndist\nout\n*.log\n__pycache__\n";
  const place = asRepository(scratch({ ".gitignore": gitignore, "src/a.js": "a", "lib/b.js": "b", "lib/.env": "" }));
  place.sh("git add -f lib/.env; git commit -qm Second; git branch old; git tag v1; echo x >> src/a.js; git stash -q");
  for (const name of [...IGNORED, "notes.txt", "lib/b.js.orig"]) place.write(name, "text");
  const services = { ...place, env: { PATH: process.env.PATH, HOME: place.userHome }, checkpoints: () => [] };
  services.isInDownloadCache = async (path) => path.startsWith(`${place.userHome}/.cargo/registry/`);
  const startedAt = Date.now();
  async function reasonFor(command, { rules = [], ...more } = {}) {
    const actor = { id: "a", cwd: place.cwd, mode: "edits", readOnly: false, ownFolders: [], ...more };
    const losses = await findLosses(command, actor, { ...services, startedAt });
    const judge = new Judge({ ...actor, isSandboxed: true, losses }, { ...services, rules });
    return judge.call("bash", { kind: "command", command })?.reason;
  }
  async function split(text, options) {
    const [asking, free] = [[], []];
    for (const command of lines(text)) ((await reasonFor(command, options)) ? asking : free).push(command);
    return { asking, free };
  }
  return { ...place, reasonFor, split };
}

test("removing or overwriting ignored files that are not build output asks", async () => {
  const { free } = await project().split(`
    rm -rf data
    rm .env
    rm data/*.sqlite
    rm -rf src
    rm -rf ./*
    rm -rf ..
    rm -rf "$PWD"
    /bin/rm -r -- {dist,data}
    cd src && rm -r config
    d=data; rm -rf "$d"
    d=data; sh -c "rm -rf $d"
    bash -c 'cd data; rm local.sqlite'
    for f in data dist; do rm -rf $f; done
    rm -rf "$(cat list)"
    rm -rf data/$name
    npx rimraf data
    unlink .env
    git clean -fdx
    git clean -fqX
    git -C src clean -xf config
    git stash --all
    git stash push -a -m wip
    find . -name '*.sqlite' -delete
    find . -type f ! -name '*.js' -mtime +3 -delete
    find . -name data -exec rm -rf {} +
    find data -type f | xargs rm
    find . -name 'local.*' -print0 | xargs -0 -I{} rm {}
    find . -name '.en?' | while read f; do rm "$f"; done
    echo data | xargs rm -rf
    git ls-files -oi --exclude-standard | xargs rm
    mv data /tmp/
    mv notes.txt .env
    mv data old && rm -rf old
    cp notes.txt .env
    cp lib/.env .
    echo > data/local.sqlite
    truncate -s 0 .env
    rsync -a --delete lib/ data/
    python3 -c "import shutil; shutil.rmtree('data')"
    rm -rf .git
    rm -r .git/refs/heads
    mv .git git-old`);
  expect(free).toEqual([]);
});

test("removing build output, and files that a checkpoint holds, does not ask", async () => {
  const { asking } = await project().split(String.raw`
    rm -rf node_modules dist out packages/p/dist
    rm -rf lib notes.txt src/a.js missing
    rm -f *
    rm -f test.log .git/index.lock
    npm test > test.log 2>&1
    echo PORT=1 >> .env
    rm -rf node_modules/a dist/*
    rm -f tmp-$$.txt
    d=$(mktemp -d); cp -r src "$d"; rm -rf "$d"
    cd "$(mktemp -d)" && rm -rf *
    rm -rf /tmp/work "$TMPDIR/work"
    find . -name '*.pyc' -delete
    find . \( -name '*.orig' -o -name '*.rej' \) -type f -delete
    find . -type d -name __pycache__ -exec rm -rf {} +
    find . -name data -prune -o -name '*.sqlite' -exec rm {} \;
    find . -type d -empty -delete
    npm test && find . -name '*.orig' | xargs rm
    rm $(find lib -name '*.orig')
    git ls-files '*.js' | xargs rm
    mv src source
    mv data data.old
    cp -n notes.txt .env
    cp -r lib/b.js data/
    rsync -a --delete lib/ dist/
    rsync -a --delete --exclude local.json lib/ src/
    git clean -fd
    git clean -ndx
    git clean -fdx dist lib
    git stash -u
    git rm -r src`);
  expect(asking).toEqual([]);
});

test("git commands that destroy branches, tags, stashes or history ask, and others do not", async () => {
  const p = project();
  p.sh("git config alias.nuke 'branch -D'");
  const destroying = await p.split(`
    git branch -D old
    git branch --delete --force old
    git branch -f old HEAD~
    git branch -M old
    git branch | xargs git branch -D
    git nuke old
    git checkout -B old
    git switch -C old
    git tag -d v1
    git tag -f v1
    git stash drop
    cd src && sh -c 'git -c a.b=c stash clear'
    git reset --hard HEAD~1
    git reset v1
    git rebase old
    git pull --rebase
    git commit --amend -m other
    git reflog expire --expire=now --all
    git gc --prune=now
    git filter-branch --tree-filter true
    git update-ref -d refs/heads/old
    git fetch . +main:old
    git push -uf origin main
    git push --force-with-lease
    git push origin :old
    git push origin --delete old
    git worktree remove --force ../other`);
  const ordinary = await p.split(`
    git add -A && git commit -m 'rm -rf data'
    git commit -m one && git commit --amend -m two
    git reset --hard
    git reset --hard HEAD
    git reset src/a.js
    git reset HEAD~ -- src/a.js
    git checkout . && git restore src
    git branch -d old
    git checkout -B new
    git switch -c other
    git tag v2
    git stash && git stash pop
    git rebase --abort
    git gc
    git fetch --prune && git pull && git push -u origin main
    cd /tmp/clone && git branch -D old`);
  expect([destroying.free, ordinary.asking]).toEqual([[], []]);
});

test("a commit of this session may be amended until it is pushed", async () => {
  const p = project();
  p.sh("git status; git commit -qm Mine --allow-empty");
  expect(await p.reasonFor("git commit --amend --no-edit")).toBeUndefined();
  p.sh("git update-ref refs/remotes/origin/main HEAD");
  expect(await p.reasonFor("git commit --amend --no-edit")).toMatch(/is pushed/);
});

test("nested repositories and files too large for a checkpoint ask, also outside a repository", async () => {
  const p = project();
  p.sh("git init -q vendor/tool");
  p.write("videos/a.mp4", "");
  truncateSync(p.path("videos/a.mp4"), 20_000_000);
  expect(await p.reasonFor("git clean -ffd vendor")).toMatch(/the repository vendor\/tool\/\.git/);
  rmSync(p.path(".git"), { recursive: true });
  expect(await p.reasonFor("rm -rf vendor")).toBe("`rm -rf vendor` may remove the repository vendor/tool/.git");
  expect(await p.reasonFor("rm -r videos")).toMatch(/videos\/a\.mp4, which is too large/);
  expect((await p.split("rm -r data\nrm videos/a.mp4")).asking).toEqual([]);
});

test("an allow rule lifts the question for its own command only", async () => {
  const rules = ["git clean", "xargs rm", "npm test"].map((command) => ({ command, decision: "allow" }));
  const { asking } = await project().split("git clean -fdx\nfind data | xargs rm\nnpm test; rm -r data", { rules });
  expect(asking).toEqual(["npm test; rm -r data"]);
});

test("a rule that an approval could offer lifts no question about a loss", async () => {
  const rules = ["git push", "echo", "touch", "git branch -D"].map((command) => ({ command, decision: "allow" }));
  const { free } = await project().split(
    "git push\ngit push -f\necho > .env\ntouch a; cat notes.txt > .env\ngit branch -D old",
    { rules },
  );
  expect(free).toEqual(["git push", "git branch -D old"]);
});

test("an isolated agent is asked only about a remote", async () => {
  const p = project();
  const fence = { root: p.cwd, checkout: p.path("../checkout"), repository: "/none", worktreeParentFolders: [] };
  const { asking } = await p.split("rm -rf data\ngit branch -D old\ngit reset HEAD~\ngit push -f", { fence });
  expect(asking).toEqual(["git push -f"]);
});

test("a push that git's settings make a forced one asks, and a push to another remote does not", async () => {
  const p = project();
  p.sh("git config remote.backup.mirror true; git config remote.review.push +HEAD:refs/heads/review");
  const { free } = await p.split(`
    git push backup
    git push review
    git -c remote.origin.mirror=true push
    git send-pack --force ../other main
    git push
    git push origin main`);
  expect(free).toEqual(["git push", "git push origin main"]);
  p.sh("git config remote.pushDefault backup");
  expect(await p.reasonFor("git push")).toContain("overwrite or delete a remote's");
});

test("editing a file in a download cache asks, in a worktree too, and adding or removing one does not", async () => {
  const p = project();
  for (const name of [".cargo/registry/src/a/lib.rs", "notes"]) p.write(`${p.userHome}/${name}`, "text");
  const fence = { root: p.cwd, checkout: p.path("../checkout"), repository: "/none", worktreeParentFolders: [] };
  const asking = lines(`
    sed -i s/a/b/ ~/.cargo/registry/src/a/lib.rs
    cd ~/.cargo/registry/src/a && perl -pi -e s/a/b/ *.rs
    cp src/a.js ~/.cargo/registry/src/a/lib.rs
    echo x > ~/.cargo/registry/src/a/lib.rs
    echo x >> ~/.cargo/registry/src/a/lib.rs
    echo x | tee -a ~/.cargo/registry/src/a/lib.rs
    patch ~/.cargo/registry/src/a/lib.rs < notes.txt`);
  const free = lines(`
    sed -n 1p ~/.cargo/registry/src/a/lib.rs
    cp ~/.cargo/registry/src/a/lib.rs src
    cp src/a.js ~/.cargo/registry/src/a/new.rs
    cd ~/.cargo/registry/src/a && grep -n x lib.rs 2>&1 > /dev/null
    cat < ~/.cargo/registry/src/a/lib.rs
    rm ~/.cargo/registry/src/a/lib.rs
    chmod u+w ~/.cargo/registry/src/a/lib.rs
    rm -rf ~/.cargo/registry/src/a
    sed -i s/a/b/ ~/notes`);
  for (const actor of [{}, { fence }])
    expect(await p.split([...asking, ...free].join("\n"), actor)).toEqual({ asking, free });
});
