import { expect, test, vi } from "vitest";
import { tokensOf } from "../../src/agent/context-window.ts";
import { likenessOf } from "../../src/client/requests.ts";
import { job } from "../../src/tools/shell/job.ts";

test("the size of a growing conversation is estimated by measuring each message once", () => {
  let reads = 0;
  const message = () => ({
    role: "user",
    get text() {
      reads++;
      return "1234567";
    },
  });
  const messages = [];
  for (let length = 1; length <= 50; length++) {
    messages.push(message());
    expect(tokensOf(messages)).toBe(2 * length);
  }
  expect(reads).toBe(50);
  messages.splice(10, 40, message());
  expect(tokensOf(messages)).toBe(22);
});

test("reading one job's output does not describe the other jobs", async () => {
  const own = { command: "make", ending: "done", output: { take: () => "Built." } };
  const notes = { leftoversNote: () => "", explanation: () => "", takeFacts: () => ({}) };
  const { text } = await job.run({ action: "output", id: "1" }, { jobs: [{ ...own, ...notes }, null] });
  expect(text).toBe("Built.\n[done] make");
});

test("an open approval is compared with others without being encoded again", () => {
  const toJSON = vi.fn(() => "input");
  const request = { id: "1", kind: "approve", params: { agent: { title: "child" }, input: { toJSON } } };
  expect(likenessOf(request)).toBe(likenessOf(request));
  expect(toJSON).toHaveBeenCalledTimes(1);
});
