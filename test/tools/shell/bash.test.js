import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { benchIn } from "../../support/bench.js";
import { scratch } from "../../support/folders.js";
import { testOnLinux } from "../../support/prerequisites.js";
import { lingerer } from "../../support/processes.js";

describe("bash", () => {
  test("runs in the working directory, with standard error interleaved and no standard input", async () => {
    const place = scratch();
    const result = await benchIn(place).use("bash", { command: "pwd; echo oops >&2; cat; read x || echo no input" });
    expect(result).toMatchObject({ text: `${place.cwd}\noops\nno input`, isError: false, failedCommand: undefined });
  });

  test("leads a process group of its own", async () => {
    expect(await benchIn(scratch()).text("bash", { command: "kill -0 -- -$$ && echo leader" })).toBe("leader");
  });

  test("gives a failure's exit code, and records it", async () => {
    const command = "echo broken; exit 3";
    expect(await benchIn(scratch()).use("bash", { command })).toMatchObject({
      text: "broken\n[exit code 3]",
      isError: true,
      failedCommand: { command, how: "exit code 3" },
    });
  });

  test("ends a command at its timeout", async () => {
    const result = await benchIn(scratch()).use("bash", { command: "sleep 600", timeout: 0.05 });
    expect(result).toMatchObject({ isError: true, failedCommand: { how: expect.stringContaining("timed out") } });
  });

  test("kills the whole process group when its agent stops, even a process that ignores SIGTERM", async () => {
    const [abort, grandchild] = [new AbortController(), await lingerer({ ignoresSigterm: true })];
    const running = benchIn(scratch(), { signal: abort.signal }).use("bash", {
      command: `${grandchild.command} & wait`,
    });
    await grandchild.started;
    abort.abort();
    expect(await running).toMatchObject({ text: expect.stringContaining("[interrupted"), failedCommand: undefined });
    expect(await grandchild.died).toBe(true);
  });

  testOnLinux("kills a process that made its own process group, as timeout does", async () => {
    const [abort, inner] = [new AbortController(), await lingerer()];
    void benchIn(scratch(), { signal: abort.signal }).use("bash", { command: `timeout 600 ${inner.command} | cat` });
    await inner.started;
    abort.abort();
    expect(await inner.died).toBe(true);
  });

  test("records changes under the globs and folders that it names", async () => {
    const place = scratch({ "src/a.ts": "", "src/b.md": "", "old/deep/x": "", "lib/kept": "" });
    const { filesChanged } = await benchIn(place).use("bash", {
      command: "chmod +x src/*.ts; rm -r old; cp src/b.md lib/",
    });
    expect(filesChanged.sort()).toEqual(["lib/b.md", "old/deep/x", "src/a.ts"].map(place.path));
  });

  test("is not blamed for another agent's edit to a file that it names", async () => {
    const place = scratch({ "t.sh": "until [ -e go ]; do :; done" });
    const reviewer = benchIn(place);
    const running = reviewer.use("bash", { command: "sh t.sh" });
    await benchIn(place, { changes: reviewer.changes }).use("edit", {
      path: "t.sh",
      old_string: ":",
      new_string: "true",
    });
    place.write("go", "");
    expect((await running).filesChanged).toEqual([]);
  });

  test("clips long output in the middle, and saves the whole where read finds it", async () => {
    const { text } = benchIn(scratch(), { outputLimit: () => 1000 });
    const clipped = await text("bash", { command: "seq 100000" });
    expect(clipped).toMatch(/^1\n2\n.*characters left out.*\n99999\n100000$/s);
    expect(clipped.length).toBeLessThan(1300);
    const [, path] = clipped.match(/the whole is in (\S+)/);
    expect(readFileSync(path, "utf8").split("\n")).toHaveLength(100_001);
    expect(await text("read", { path, offset: 50_000, limit: 1 })).toMatch(/^50000\t50000\n/);
  });

  test("never clips in the middle of a character", async () => {
    const clipped = await benchIn(scratch(), { outputLimit: () => 102 }).text("bash", {
      command: "printf '🐦%.0s' {1..200}",
    });
    expect(clipped.isWellFormed()).toBe(true);
  });

  test("stops a command that never stops printing", async () => {
    expect(await benchIn(scratch()).text("bash", { command: "yes 0123456789012345678901234567890" })).toMatch(
      /stopped after 100 MB of output]$/,
    );
  });

  test("records the changes to files that the command names", async () => {
    const place = scratch({ "sub/old": "", kept: "" });
    const { filesChanged } = await benchIn(place).use("bash", {
      command: "cp kept copy; cd sub && mv old new; echo x > log",
    });
    expect(filesChanged.sort()).toEqual(["copy", "sub/log", "sub/new", "sub/old"].map(place.path));
  });
});

describe("job", () => {
  test("lists a background command and stops it", async () => {
    const [{ text }, server] = [benchIn(scratch()), await lingerer()];
    expect(await text("bash", { command: server.command, background: true })).toContain("job 1");
    await server.started;
    expect(await text("job", { action: "list" })).toMatch(/^1: \[running]/);
    expect(await text("job", { action: "stop", id: "1" })).toContain("[stopped]");
    expect(await server.died).toBe(true);
  });

  test("reports each piece of output, and the failure, only once", async () => {
    const { use } = benchIn(scratch());
    await use("bash", { command: "echo built; exit 2", background: true });
    const first = await use("job", { action: "output", id: 1, wait: 50 });
    const second = await use("job", { action: "output" });
    expect(first).toMatchObject({
      text: expect.stringMatching(/^built\n\[exit code 2]/),
      failedCommand: { how: "exit code 2" },
    });
    expect(second.text).toMatch(/^\[no new output]/);
    expect(second.failedCommand).toBeUndefined();
  });

  test("says which jobs there are when the id is wrong", async () => {
    await expect(benchIn(scratch()).use("job", { action: "stop", id: "7" })).rejects.toThrow("You have no jobs");
  });
});
