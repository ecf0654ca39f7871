import { expect, test } from "vitest";
import { createGate, GO } from "../support/script.js";
import { createWorld } from "../support/world.js";

/** A session with `/late <name> …`, which sends its argument as a prompt when `send(name)` is called. */
async function openWithLateCommand(files) {
  const [waiting, started] = [new Map(), { a: createGate(), b: createGate() }];
  const late = (host) =>
    host.addCommand({
      name: "late",
      does: "Prompts when told to",
      async run(argument) {
        await new Promise((resolve) => {
          waiting.set(argument[0], resolve);
          started[argument[0]].open();
        });
        await host.prompt(`${GO} ${argument}`);
        return "";
      },
    });
  const w = await createWorld({ files, extensions: { late } });
  async function send(name) {
    await Promise.all(Object.values(started).map((gate) => gate.before()()));
    const next = w.model.asked("main", w.model.of("main").length + 1);
    waiting.get(name)();
    return (await next).news;
  }
  return { session: await w.open(), send };
}

const given = (text) => ({ files: [{ path: "buffer", isOnDisk: false, content: { text } }] });

test("commands that overlap each keep the files that came with them", async () => {
  const { session, send } = await openWithLateCommand();
  const runs = [session.run("/late a", given("FOR A")), session.run("/late b", given("FOR B"))];
  expect((await send("a")).match(/FOR \w/g)).toEqual(["FOR A"]);
  expect((await send("b")).match(/FOR \w/g)).toEqual(["FOR B"]);
  await Promise.all(runs);
});

test("a command that came with no files takes none of another's", async () => {
  const { session, send } = await openWithLateCommand();
  const runs = [session.run("/late a", given("FOR A")), session.run("/late b")];
  expect(await send("b")).not.toContain("FOR A");
  expect(await send("a")).toContain("FOR A");
  await Promise.all(runs);
});

test("piped input attaches no file while another command has piped input too", async () => {
  const { session, send } = await openWithLateCommand({ "notes.txt": "PRIVATE" });
  const runs = ["/late a\n\nSee @notes.txt", "/late b\n\nOther"].map((line) => session.run(line, { pipedFrom: 7 }));
  expect(await send("a")).not.toContain("PRIVATE");
  await send("b");
  await Promise.all(runs);
});
