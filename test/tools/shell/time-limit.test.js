import { expect, onTestFinished, test, vi } from "vitest";
import { benchIn } from "../../support/bench.js";
import { scratch } from "../../support/folders.js";
import { lingerer } from "../../support/processes.js";

// Its timer would come before the one that these tests skip to.
vi.mock("../../../src/process/waiting-vim.ts");

function useFakeTimers() {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date"] });
  onTestFinished(() => vi.useRealTimers());
}

/** Jumps to the next timer, and returns how many seconds away it was. */
function skipToTimer() {
  const before = Date.now();
  vi.advanceTimersToNextTimer();
  return (Date.now() - before) / 1000;
}

async function timeOut(timeout) {
  const [bench, server] = [benchIn(scratch()), await lingerer()];
  useFakeTimers();
  const running = bench.text("bash", { command: server.command, timeout });
  await server.started;
  return { seconds: skipToTimer(), text: await running };
}

test.each([5000, 7500, 30_000, 60_000, 120_000, 180_000, 600_000, 3_600_000])(
  "a timeout of %i is taken as milliseconds, and the result says so",
  async (timeout) => {
    const { seconds, text } = await timeOut(timeout);
    expect(seconds).toBe(timeout / 1000);
    expect(text).toContain(`[timeout is in seconds. ${timeout} was taken as milliseconds: ${seconds}s.]`);
  },
);

test.each([600, 1500, 3600, 5400, 7200, 86_400])("a timeout of %i is seconds", async (timeout) => {
  expect(await timeOut(timeout)).toEqual({
    seconds: timeout,
    text: `[timed out after ${timeout}s; raise timeout, or set background]`,
  });
});

test.each([3000, 9999, 36_000])("a timeout of %i, which could be either, is seconds and says so", async (timeout) => {
  expect(await timeOut(timeout)).toEqual({ seconds: timeout, text: expect.stringContaining("taken as seconds") });
});

test("a background command's timeout may be in milliseconds too", async () => {
  const text = await benchIn(scratch()).text("bash", { command: "true", background: true, timeout: 30_000 });
  expect(text).toMatch(/^Started job 1.*\n.*taken as milliseconds: 30s/);
});

test.each([
  [2000, 2, true],
  [120_000, 120, true],
  [1800, 1800, false],
  [3600, 3600, false],
])("a job's wait of %i lasts %i seconds", async (wait, seconds, isNoted) => {
  const { text } = benchIn(scratch());
  await text("bash", { command: "sleep 600", background: true });
  useFakeTimers();
  const waiting = text("job", { action: "output", wait });
  expect(skipToTimer()).toBe(seconds);
  expect((await waiting).includes("taken as milliseconds")).toBe(isNoted);
});

test.each([
  ["bash", { command: "true", timeout: 172_800 }, /in seconds, and at most 86400.*timeout\W+120/],
  ["bash", { command: "true", timeout: 1e9 }, /in seconds, and at most 86400/],
  ["job", { action: "output", wait: 7200 }, /in seconds, and at most 3600.*wait\W+120/],
])("%s refuses %j, and shows a valid value", async (tool, input, error) => {
  await expect(benchIn(scratch()).use(tool, input)).rejects.toThrow(error);
});
