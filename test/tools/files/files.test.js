import { chmodSync, chownSync, linkSync, lstatSync, readdirSync, statSync, symlinkSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { benchIn } from "../../support/bench.js";
import { PNG, scratch } from "../../support/folders.js";
import { makeFifo } from "../../support/processes.js";

function setUp(files, overrides) {
  const place = scratch(files);
  return { place, ...benchIn(place, overrides) };
}

const lines = (count) => Array.from({ length: count }, (_, index) => `line ${index + 1}\n`).join("");

describe("read", () => {
  test("numbers lines, and hides a BOM and carriage returns", async () => {
    expect(await setUp({ f: "\uFEFFone\r\ntwo\r\n" }).text("read", { path: "f" })).toBe("1\tone\n2\ttwo");
  });

  test("pages by offset and limit, and says how to go on", async () => {
    const { text } = setUp({ f: lines(2500) }, { outputLimit: () => 100_000 });
    expect(await text("read", { path: "f", offset: 3, limit: 2 })).toBe(
      "3\tline 3\n4\tline 4\n[Lines 3-4 of 2500. Continue with offset 5.]",
    );
    expect(await text("read", { path: "f" })).toMatch(/2000\tline 2000\n.*offset 2001/);
    await expect(text("read", { path: "f", offset: 2501 })).rejects.toThrow("only 2,500 lines");
  });

  test("ends a page at the size limit, even in the middle of a line", async () => {
    const { text } = setUp({ f: lines(100), wide: "x".repeat(5000) }, { outputLimit: () => 30 });
    expect(await text("read", { path: "f" })).toMatch(/^1\t.*\n2\t.*\n3\tline 3\n.*offset 4/);
    expect(await text("read", { path: "wide" })).toMatch(/^1\tx{28}\n\[The line goes on/);
  });

  test.each([
    ["Latin-1", "se\xf1or\n", "1\tse\uFFFDor", 1],
    ["Shift-JIS", "a\n\x93\xfa\x96\x7b", "1\ta", 2],
    ["one bad byte beyond the page", `${lines(3000)}\xff\nend\n`, "1\tline 1", 3001],
  ])("gives the text of %s, and says that it is not UTF-8", async (_, content, firstLine, badLine) => {
    const text = await setUp({ f: Buffer.from(content, "latin1") }).text("read", { path: "f" });
    expect(text.split("\n")[0]).toBe(firstLine);
    expect(text).toContain(`[f is not UTF-8. Its invalid bytes, the first on line ${badLine},`);
  });

  test.each(["\uFEFFtext", "text"])("says that UTF-16 is not UTF-8", async (content) => {
    const { use } = setUp({ f: Buffer.from(content, "utf16le") });
    await expect(use("read", { path: "f" })).rejects.toThrow(/not UTF-8.*UTF-16.*iconv/);
  });

  test("takes a replacement character that the file really holds as UTF-8", async () => {
    expect(await setUp({ f: "\uFFFD" }).text("read", { path: "f" })).toBe("1\t\uFFFD");
  });

  test("recognises an image by its content", async () => {
    const { image } = await setUp({ "named.jpg": PNG }).use("read", { path: "named.jpg" });
    expect(image).toEqual({ mediaType: "image/png", base64: PNG.toString("base64") });
  });

  test("says why it cannot read a path", async () => {
    const { place, use } = setUp({
      "dir/f": "",
      binary: Buffer.from([1, 0, 2]),
      huge: Buffer.concat([PNG, Buffer.alloc(4e6)]),
    });
    makeFifo(place.path("pipe"));
    const errors = {
      missing: "does not exist",
      dir: "is a directory",
      binary: "binary",
      huge: "over 3.75 MB",
      pipe: "not a regular file",
    };
    for (const [path, error] of Object.entries(errors)) await expect(use("read", { path })).rejects.toThrow(error);
  });
});

describe("edit", () => {
  const change = (old_string, new_string, rest) => ({ path: "f", old_string, new_string, ...rest });

  test.each([
    ["CRLF", "a\r\nb\r\nc\r\n", change("a\nb", "x\ny\nz"), "x\r\ny\r\nz\r\nc\r\n"],
    ["CRLF that the model wrote out", "a\r\nb\r\n", change("a\r\nb", "x\r\ny"), "x\r\ny\r\n"],
    ["CRLF on a last line without an end", "a\r\nb", change("b", "x\ny"), "a\r\nx\r\ny"],
    ["mixed line ends", "a\r\nb\nc\r\n", change("b", "x\ny"), "a\r\nx\ny\nc\r\n"],
    ["a BOM", "\uFEFFa\n", change("a", "é"), "\uFEFFé\n"],
    ["dollar signs as they are", "a\n", change("a", "$& $1 $$"), "$& $1 $$\n"],
    ["every match with replace_all", "a-a\r\na", change("a", "bb", { replace_all: true }), "bb-bb\r\nbb"],
  ])("keeps %s", async (_, before, input, after) => {
    const { place, use } = setUp({ f: before });
    expect((await use("edit", input)).filesChanged).toEqual([place.path("f")]);
    expect(place.read("f")).toBe(after);
  });

  test("keeps the file's mode and links, and leaves no temporary file", async () => {
    const { place, use } = setUp({ real: "a", twin: "a" });
    chmodSync(place.path("real"), 0o775);
    symlinkSync("real", place.path("f"));
    linkSync(place.path("twin"), place.path("other"));
    await use("edit", change("a", "b"));
    await use("edit", change("a", "b", { path: "twin" }));
    expect([place.read("real"), place.read("other")]).toEqual(["b", "b"]);
    expect(statSync(place.path("real")).mode & 0o777).toBe(0o775);
    expect(lstatSync(place.path("f")).isSymbolicLink()).toBe(true);
    expect(readdirSync(place.cwd).sort()).toEqual([".git", "f", "other", "real", "twin"]);
  });

  test("keeps the file's group", async ({ skip }) => {
    const group = process.getuid() === 0 ? 1 : process.getgroups().find((id) => id !== process.getgid());
    skip(group === undefined, "this user has only one group");
    const { place, use } = setUp({ f: "a" });
    chownSync(place.path("f"), process.getuid(), group);
    await use("edit", change("a", "b"));
    expect([place.read("f"), statSync(place.path("f")).gid]).toEqual(["b", group]);
  });

  test.each([
    ["Latin-1", Buffer.from("a caf\xe9", "latin1"), change("a ", "b "), "not UTF-8"],
    ["UTF-16", Buffer.from("a", "utf16le"), change("a", "b"), "not UTF-8"],
    ["text that is not there", Buffer.from("a"), change("z", "b"), "Read the file again"],
    ["text that is there twice", Buffer.from("a a"), change("a", "b"), "2 times"],
    ["the marker for a hidden key", Buffer.from("a"), change("a", "[key hidden]"), "stands for a key"],
  ])("refuses %s and leaves the file alone", async (_, bytes, input, error) => {
    const { place, use } = setUp({ f: bytes });
    await expect(use("edit", input)).rejects.toThrow(error);
    expect(place.read("f", null)).toEqual(bytes);
  });

  test("loses no update when many agents edit one file at once", async () => {
    const place = scratch({ f: lines(30) });
    await Promise.all(
      Array.from({ length: 30 }, (_, n) => benchIn(place).use("edit", change(`line ${n + 1}\n`, `done ${n + 1}\n`))),
    );
    expect(place.read("f")).toBe(lines(30).replaceAll("line", "done"));
  });
});

describe("write", () => {
  test("creates a file and its folders, and may write it again", async () => {
    const { place, use } = setUp();
    for (const content of ["one", "two"]) await use("write", { path: "a/b/f", content });
    expect(place.read("a/b/f")).toBe("two");
  });

  test("will not overwrite a file that this agent has not read", async () => {
    const { place, use } = setUp({ f: "theirs" });
    await benchIn(place).use("read", { path: "f" });
    await expect(use("write", { path: "f", content: "mine" })).rejects.toThrow("Read it first");
    expect(place.read("f")).toBe("theirs");
  });

  test("will not overwrite a file that changed since this agent read it, until it reads again", async () => {
    const { place, use } = setUp({ f: "one two" });
    await use("read", { path: "f" });
    await benchIn(place).use("edit", { path: "f", old_string: "one", new_string: "ONE" });
    // Making an edit of its own does not show this agent the other agent's change.
    await use("edit", { path: "f", old_string: "two", new_string: "TWO" });
    await expect(use("write", { path: "f", content: "mine" })).rejects.toThrow("changed since you read it");
    expect(place.read("f")).toBe("ONE TWO");
    await use("read", { path: "./f" });
    await use("write", { path: "f", content: "mine" });
    expect(place.read("f")).toBe("mine");
  });

  test("counts a changed file as seen only once all of it has been read again", async () => {
    const { place, use } = setUp({ f: lines(4) });
    const overwrite = () => use("write", { path: "f", content: "mine" });
    await use("read", { path: "f" });
    place.write("f", `theirs\n${lines(3)}`);
    for (const offset of [3, 1]) {
      await use("read", { path: "f", offset, limit: 2 });
      await expect(overwrite()).rejects.toThrow("changed since");
    }
    await use("read", { path: "f", offset: 3 });
    expect((await overwrite()).text).toBe("Replaced f.");
  });

  test("will not replace a file that is not UTF-8", async () => {
    const { use } = setUp({ f: Buffer.from("caf\xe9", "latin1") });
    await use("read", { path: "f" });
    await expect(use("write", { path: "f", content: "caf?" })).rejects.toThrow("not UTF-8");
  });

  test("keeps a replaced file's BOM and CRLF", async () => {
    const { place, use } = setUp({ f: "\uFEFFa\r\n" });
    await use("read", { path: "f" });
    await use("write", { path: "f", content: "x\ny\n" });
    expect(place.read("f")).toBe("\uFEFFx\r\ny\r\n");
  });
});
