import { expect, test } from "vitest";
import { createRepositoryWorld } from "../support/repository.js";
import { after, bash, call, delegate, GO, hang, isolated, occurrences, say, task } from "../support/script.js";

const files = { a: "old\n", b: "old\n", c: "old\n" };
const NOTICE = "has changed files that you have read";
const read = (path) => call("read", { path });
const look = call("glob", { pattern: "*" });
const change = (...paths) => bash(paths.map((path) => `echo new > ${path}`).join("; "));
const readNewVersion = ({ news }) => read(`${/read them in (\S+),/.exec(news)[1]}/a`);

/** The script gets functions that delay a reply until an agent has made a request, or until so many merges. */
async function worldWith(script, options) {
  const onceAsked = (name, number, reply) => after(() => w.model.asked(name, number), reply);
  const onceMerged = (times, reply) => after(() => w.seen({ type: "merge" }, times), reply);
  const w = await createRepositoryWorld({ files, script: script(onceAsked, onceMerged), ...options });
  return w;
}

test("a child in a worktree is told once of all the merges that changed what it read, and can read the new version", async () => {
  const w = await worldWith((onceAsked, onceMerged) => ({
    main: [delegate(isolated("reader"), isolated("one"), isolated("two"))],
    reader: [read("a"), bash("cat b; ls c"), onceMerged(2, look), readNewVersion],
    one: [onceAsked("reader", 3, change("a", "c"))],
    two: [onceAsked("reader", 3, change("b"))],
  }));
  await w.run();
  const [, , , told, last] = w.model.of("reader");
  expect(told.news).toContain(`"one", "two" ${NOTICE}: a, b. Your worktree still has the old versions`);
  expect([occurrences(last.heard, NOTICE), last.results[0]]).toEqual([1, "1\tnew"]);
});

test("a child in the shared directory is told of a file that it read before the merge, and not of one read after", async () => {
  const w = await worldWith((onceAsked, onceMerged) => ({
    main: [delegate(task("reader"), isolated("writer"))],
    reader: [read("a"), onceMerged(1, read("b"))],
    writer: [onceAsked("reader", 2, bash("rm a; echo new > b"))],
  }));
  await w.run();
  expect(w.model.of("reader")[2].news).toContain(`"writer" ${NOTICE}: a (deleted). Read them again`);
});

test("a nested child is told, even of an old copy that it reads after the merge", async () => {
  const w = await worldWith((onceAsked, onceMerged) => ({
    main: [delegate(isolated("outer"), isolated("writer"))],
    outer: [delegate(isolated("reader"))],
    reader: [onceMerged(1, read("a"))],
    writer: [onceAsked("reader", 1, change("a"))],
  }));
  await w.run();
  expect(w.model.of("reader")[1].news).toContain(`${NOTICE}: a.`);
});

test("a nested child can read what its sibling merged into their parent's worktree", async () => {
  const w = await worldWith((onceAsked, onceMerged) => ({
    main: [delegate(isolated("outer"))],
    outer: [delegate(isolated("reader"), isolated("writer"))],
    reader: [read("a"), onceMerged(1, look), readNewVersion],
    writer: [onceAsked("reader", 2, change("a"))],
  }));
  await w.run();
  expect(w.model.of("reader")[3].results).toEqual(["1\tnew"]);
});

test("the author, a later child and one that has just answered hear nothing, and get no extra call", async () => {
  const w = await worldWith((onceAsked, onceMerged) => ({
    main: [
      delegate(isolated("finishing"), isolated("writer", { name: "w" })),
      delegate(isolated("later"), task("writer", { resume: "w" })),
    ],
    finishing: [read("a"), onceMerged(1, say("Done."))],
    writer: [read("a"), onceAsked("finishing", 2, change("a"))],
    later: [read("a")],
  }));
  await w.run();
  expect(w.model.of("finishing")).toHaveLength(2);
  expect(w.model.requests.filter(({ heard }) => heard.includes(NOTICE))).toEqual([]);
});

test("an idle teammate is not woken, and is told with its next task", async () => {
  const w = await worldWith(() => ({
    main: [
      call("team_create", { name: "t" }),
      delegate(isolated("mate", { team: "t", name: "m" })),
      delegate(isolated("writer")),
      delegate(task("mate", { resume: "m", files: ["a"] })),
      delegate(task("mate", { resume: "m" })),
    ],
    mate: [read("a")],
    writer: [change("a")],
  }));
  await w.run();
  expect(w.model.of("main")[4].news).toContain("An agent that is running keeps the files that it may change.");
  expect(w.model.of("mate")).toHaveLength(3);
  expect(w.model.of("mate")[2].news).toContain(`${NOTICE}: a. Read them again`);
});

test("a child is told on a session's own branch", async () => {
  const w = await worldWith((onceAsked, onceMerged) => ({
    main: [delegate(task("shared"), isolated("apart"), task("writer", { files: ["a"] }))],
    shared: [read("a"), onceMerged(1, look)],
    apart: [read("a"), onceMerged(1, look)],
    writer: [
      onceAsked("shared", 2, call("edit", { path: "a", old_string: "old", new_string: "new" })),
      onceAsked("apart", 2, say("Done.")),
    ],
  }));
  await w.run(GO, { branch: "work" });
  for (const name of ["shared", "apart"]) expect(w.model.of(name)[2].news).toContain(`${NOTICE}: a.`);
});

test("what a child has read, and the files that it may change, outlast a crash", async () => {
  const w = await worldWith((onceAsked) => ({
    main: [delegate(task("reader", { files: ["b"] }), isolated("writer"))],
    reader: [read("a"), hang, call("write", { path: "d", content: "" })],
    writer: [onceAsked("reader", 2, change("a"))],
  }));
  const covey = w.start(["-p", GO]);
  await covey.printed("merged");
  await covey.crash();
  await w.recover();
  const last = w.model.of("reader").at(-1);
  expect(occurrences(last.heard, `${NOTICE}: a.`)).toBe(1);
  expect(last.results[0]).toContain("outside the files that your task may change");
});
