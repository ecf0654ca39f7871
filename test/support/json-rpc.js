import { EventEmitter, once } from "node:events";
import { createInterface } from "node:readline";

/** The calling side of JSON-RPC over lines, for a server's `input` and `output`. `heard` has every message received. */
export function speakJsonRpc(input, output, onMessage = () => {}) {
  const [heard, bell] = [[], new EventEmitter().setMaxListeners(0)];
  const write = (line) => input.write(`${line}\n`);
  const send = (message) => write(JSON.stringify({ jsonrpc: "2.0", ...message }));
  const lines = createInterface({ input: output }).on("line", (line) => {
    const message = JSON.parse(line);
    onMessage(message);
    bell.emit("line", heard.push(message));
  });

  /** Waits for the nth message, counted from 1, for which `fits` is true. */
  async function next(fits, number = 1) {
    while (heard.filter(fits).length < number) await once(bell, "line");
    return heard.filter(fits)[number - 1];
  }

  let calls = 0;
  async function call(method, params) {
    const id = ++calls;
    send({ id, method, params });
    const { result, error } = await next((message) => message.id === id);
    if (error) throw Object.assign(new Error(error.message), error);
    return result;
  }

  return { heard, lines, write, send, next, call };
}
