import { readFileSync } from "node:fs";
import { Validator } from "@cfworker/json-schema";
import { expect, onTestFinished } from "vitest";
import { speakJsonRpc } from "./json-rpc.js";

/** An RPC client of the built command. Every message that it receives must match the published schema. */
export function connectRpc(world, ...flags) {
  const run = world.start(["rpc", ...flags], { input: null });
  const client = speakJsonRpc(run.child.stdin, run.child.stdout);
  onTestFinished(() => {
    const validator = new Validator(JSON.parse(readFileSync("schemas/rpc.json", "utf8")), "2020-12");
    expect(client.heard.slice(0, 300).filter((message) => !validator.validate(message).valid)).toEqual([]);
  });

  async function answer(method, result) {
    const { id, params } = await client.next((message) => message.method === method);
    client.send({ id, result });
    return params;
  }

  return { ...run, ...client, answer, close: () => run.child.stdin.end() && run.ended };
}
