import { getEventListeners } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { Http } from "../../../src/base/http.ts";
import { streamEvents } from "../../../src/model/request/transport.ts";
import { serve } from "../../support/http.js";

async function transportTo(answer) {
  const server = await serve((request, response) => request.resume().on("end", () => answer(response)));
  const http = new Http();
  onTestFinished(() => http.close());
  const controller = new AbortController();
  const seen = { events: [], connections: 0 };
  server.on("connection", () => seen.connections++);
  const connection = {
    http,
    provider: { name: "mock", idleTimeoutMs: 60_000 },
    signal: controller.signal,
    onResponse() {},
    onChunk() {},
    onEvent: (event) => seen.events.push(event),
  };
  const send = (more) => streamEvents({ ...connection, ...more }, { url: new URL(server.url), body: "{}" });
  return { send, seen, controller };
}

test("requests share a connection, and leave no listener on their signal", async () => {
  const { send, seen, controller } = await transportTo((response) => response.end('data: {"n":1}\n\ndata: [DONE]\n\n'));
  for (let count = 0; count < 3; count++) await send();
  expect(seen).toEqual({ events: [{ n: 1 }, { n: 1 }, { n: 1 }], connections: 1 });
  expect(getEventListeners(controller.signal, "abort")).toEqual([]);
});

test("an event may be split anywhere, even inside a character, and comments are skipped", async () => {
  const bytes = Buffer.from(': waiting\n\ndata: {"text":\r\ndata: "🐦"}\r\n\r\n');
  const { send, seen } = await transportTo((response) => {
    for (const byte of bytes) response.write(Buffer.of(byte));
    response.end();
  });
  await send();
  expect(seen.events).toEqual([{ text: "🐦" }]);
});

test("an abort ends a stream that is being read", async () => {
  const { send, controller } = await transportTo((response) => response.write("data: {}\n\n"));
  await expect(send({ onEvent: () => controller.abort() })).rejects.toThrow();
});
