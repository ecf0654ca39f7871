import { expect, test } from "vitest";
import { tokensOf } from "../../src/agent/context-window.ts";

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
