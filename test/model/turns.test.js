import { once } from "node:events";
import { PassThrough } from "node:stream";
import { expect, test } from "vitest";
import { Http } from "../../src/base/http.ts";

test("of many responses that have text waiting, one is read in each round of the event loop", async () => {
  const http = new Http();
  const responses = [new PassThrough(), new PassThrough(), new PassThrough()];
  const readers = responses.map((response) => http.readInTurns(response));
  for (const response of responses) response.write("first");
  await Promise.all(readers.map((reader) => reader.next()));

  let round = 0;
  let counting = setImmediate(function count() {
    round++;
    counting = setImmediate(count);
  });
  for (const response of responses) response.write("second");
  const rounds = await Promise.all(readers.map((reader) => reader.next().then(() => round)));
  clearImmediate(counting);
  expect(new Set(rounds).size).toBe(responses.length);
});

test("what arrives while a response waits its turn is not lost when the connection then breaks", async () => {
  const response = new PassThrough();
  const chunks = new Http().readInTurns(response);
  response.write("first");
  expect((await chunks.next()).value).toBe("first");

  response.write("the ");
  response.write("rest");
  await once(response.destroy(new Error("reset")), "error");
  expect((await chunks.next()).value).toBe("the rest");
  await expect(chunks.next()).rejects.toThrow("reset");
});
