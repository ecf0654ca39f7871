// A turn with a real session, git remote and checkout.
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { createRemoteWorld, remote } from "../support/remote-world.js";
import { requireSandbox } from "../support/sandbox.js";
import { bash, call, delegate, GO, isolated, say } from "../support/script.js";
import { KEY } from "../support/world.js";

const sent = (request) => JSON.stringify(request.body);

test("a remote child starts children on its worker, but no remote ones, and no file brings the worker's key", async () => {
  const a = [delegate(remote("c")), delegate(isolated("b")), call("write", { path: "key.txt", content: KEY })];
  const w = await createRemoteWorld({
    script: { main: [delegate(remote("a"))], a, b: [bash("echo $WHERE > b.txt")] },
    files: { "README.md": "Hello.\n" },
    workerSettings: { subagents: { background: false } },
  });
  await w.run();
  expect(sent(w.model.of("a")[1])).toContain("no remote agent can start");
  expect(w.files()).toEqual({ "README.md": "Hello.\n", "b.txt": "east\n" });
});

test("a sandboxed task and its child can use git, but cannot read the folders of other tasks", async (context) => {
  requireSandbox(context);
  const others = ["clones/other/1/files/x", "worktrees/task-other/x", "sessions/other/x", "toolchains/other/x"];
  const look = (to) => bash(`git show HEAD:README.md > ${to} && git add ${to}; sh look.sh >> ${to} 2>/dev/null; true`);
  const read = () => call("read", { path: join(w.userHome, "east", others[0]) });
  const w = await createRemoteWorld({
    script: { main: [delegate(remote("a"))], a: [look("a.md"), read, delegate(isolated("b"))], b: [look("b.md")] },
    files: { "README.md": "Hello.\n", "look.sh": `cd ~/east && echo Looked. && cat ${others.join(" ")}` },
    workerSettings: { permissions: { mode: "edits" }, subagents: { background: false } },
  });
  for (const path of others) w.write(join(w.userHome, "east", path), "ANOTHER TASK");
  await w.run();
  expect(w.files()).toMatchObject({ "a.md": "Hello.\nLooked.\n", "b.md": "Hello.\nLooked.\n" });
  expect(sent(w.model.of("a").at(-1))).not.toContain("ANOTHER TASK");
  expect(sent(w.model.of("main").at(-1))).toContain("Failed commands: none");
});

test("work that a descendant could not merge on the worker comes back as a patch, without secrets", async () => {
  const b = [bash("printf 'caf\\351\\n' > b.txt; echo A=HIDDEN > .env")];
  const w = await createRemoteWorld({
    script: { main: [delegate(remote("a"))], a: [delegate(isolated("b"))], b },
    files: { "README.md": "Hello.\n" },
    workerSettings: { subagents: { background: false }, merge: { check: "test ! -e b.txt" } },
  });
  await w.run();
  w.sh(sent(w.model.of("main").at(-1)).match(/(?<=To take it, use )git apply \S+\.patch/)[0]);
  expect(w.sh("ls -A | grep -v .git; od -An -tx1 b.txt")).toBe("README.md\nb.txt\n 63 61 66 e9 0a");
  expect(existsSync(join(w.userHome, "east/patches"))).toBe(false);
});

test("an untracked file travels only if an agent has surely created it", async () => {
  const saving = createServer((_, response) => {
    w.write("saved.txt", "The user's.\n");
    response.end();
  });
  await once(saving.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => saving.close());
  const main = [
    bash(`exec 3<>/dev/tcp/127.0.0.1/${saving.address().port}; printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3; cat <&3`),
    call("write", { path: "made.txt", content: "An agent's.\n" }),
    bash("echo more >> notes.txt"),
    delegate(remote("a")),
  ];
  const w = await createRemoteWorld({
    script: { main, a: [bash("echo * > seen")] },
    files: { "README.md": "Hello.\n" },
  });
  w.write("notes.txt", "The user's.\n");
  await w.run();
  expect(w.files()).toMatchObject({ seen: "README.md made.txt\n", "saved.txt": "The user's.\n" });
  expect(sent(w.model.of("main").at(-1))).toContain("The worker lacks saved.txt");
});

test("the session's PostToolUse hooks run on the files that came back, and what they say sends the child back", async () => {
  const lint = `f=$(sed -n 's/.*"file_path":"\\([^"]*\\)".*/\\1/p'); echo formatted >> "$f"; ! grep -q bad "$f" || { echo Not bad >&2; exit 2; }`;
  const writeThere = ({ results }) => call("write", { path: `${results[0]}/a.txt`, content: "bad\n" });
  const mend = call("edit", { path: "a.txt", old_string: "bad", new_string: "good" });
  const w = await createRemoteWorld({
    settings: { hooks: { PostToolUse: [{ matcher: "write|edit", hooks: [{ command: lint }] }] } },
    script: { main: [delegate(remote("a"))], a: [bash("pwd; sh make.sh"), writeThere, say("Done."), mend] },
    files: { "make.sh": "echo made > unnamed.txt" },
  });
  await w.run();
  expect(w.model.of("a")[3].news).toContain("Not bad");
  expect(w.files()).toMatchObject({ "a.txt": "good\nformatted\nformatted\n", "unnamed.txt": "made\n" });
});

test("a PostToolUse hook that always objects sends a remote child back three times, and its parent is told", async () => {
  const a = Array.from({ length: 5 }, (_, at) => [bash(`touch ${at}`), say("Done.")]).flat();
  const w = await createRemoteWorld({
    settings: { hooks: { PostToolUse: [{ matcher: "bash", hooks: [{ command: "echo Never right >&2; exit 2" }] }] } },
    script: { main: [delegate(remote("a"))], a },
  });
  await w.run();
  expect(w.model.of("a")).toHaveLength(8);
  expect(sent(w.model.of("main").at(-1))).toContain("Never right");
});

test("the PostToolUse hooks also run, once, for the calls that a remote child made before a suspension", async () => {
  const a = Array.from({ length: 8 }, (_, at) => ({ ...bash(`touch ${at}`), usage: { input: 9000, output: 1000 } }));
  const w = await createRemoteWorld({
    settings: { hooks: { PostToolUse: [{ matcher: "bash", hooks: [{ command: "printf x >> heard" }] }] } },
    script: { main: [delegate(remote("a"))], a },
  });
  expect((await w.run(GO, { budget: { tokens: 60_000 } })).agents[0].state).toBe("stopped");
  await w.recover({ budget: { tokens: 500_000 } });
  expect(w.read("heard")).toBe("x".repeat(8));
});
