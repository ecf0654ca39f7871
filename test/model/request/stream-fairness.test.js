import { PassThrough } from "node:stream";
import { expect, onTestFinished, test, vi } from "vitest";
import { Http } from "../../../src/base/http.ts";

const STREAMS = 100;

/** Sends text to all the readers at once. Returns how many readers ran in each round of the event loop. */
async function readersByRound(msEach) {
  let now = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => now);
  onTestFinished(() => clock.mockRestore());
  const http = new Http();
  const responses = Array.from({ length: STREAMS }, () => new PassThrough());
  const counts = [0];
  const reading = responses.map(async (response) => {
    await http.readFairly(response, () => {});
    now += msEach;
    counts[counts.length - 1]++;
  });
  let counting = setImmediate(function count() {
    counts.push(0);
    counting = setImmediate(count);
  });
  for (const response of responses) response.end("text");
  await Promise.all(reading);
  clearImmediate(counting);
  return counts.filter(Boolean);
}

test("a burst of text that is slow to handle is spread over rounds of the event loop", async () => {
  expect(Math.max(...(await readersByRound(1)))).toBe(16);
});

test("text that is quick to handle does not wait a round for each other stream", async () => {
  expect(await readersByRound(0)).toEqual([STREAMS]);
});

test("text that arrives while a response waits to be read is not lost when the connection then breaks", async () => {
  const response = new PassThrough();
  const pieces = [];
  const reading = new Http().readFairly(response, (text) => pieces.push(text));
  response.write("the ");
  response.write("rest");
  response.destroy(new Error("reset"));
  await expect(reading).rejects.toThrow("reset");
  expect(pieces).toEqual(["the rest"]);
});
