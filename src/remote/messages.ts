// Messages of any size between sessions and workers. Activities take no signals, so each piece is a small activity.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Server } from "./server.ts";
import { hasStatus, STATUS } from "./server-errors.ts";

/** At three bytes for a character, a piece stays below `MAX_PAYLOAD_BYTES`. */
const PIECE_LENGTH = 300_000;
/** A piece that a dead or frozen process took is offered again after `attempt`. */
const PIECE_TIMEOUTS = { attempt: 5000, total: 60_000 };
const PING_TIMEOUTS = { attempt: 1000, total: 2000 };
/** The pieces of a message are dropped if its sender adds none for this long. */
const INCOMPLETE_MS = 300_000;

interface Piece {
  message: string;
  index: number;
  count: number;
  text: string;
}

/** `null` if the receiver lacks earlier pieces, as after its restart. */
type Receipt = { response?: unknown } | null;

async function sendPiece(
  server: Server,
  queue: string,
  piece: Piece,
  timeouts: typeof PING_TIMEOUTS,
  signal: AbortSignal,
) {
  const id = `message-${randomUUID()}`;
  try {
    await server.start({ id, type: "covey-message", queue, input: piece, timeouts }, signal);
  } catch (error) {
    // A server that has just started may not know its namespace yet.
    if (!hasStatus(error, STATUS.notFound)) throw error;
    return sleep(1000, null, { signal });
  }
  const outcome = await server.outcome(id, signal);
  return outcome && "result" in outcome ? (outcome.result as Receipt) : null;
}

/** Sends until the message has been received, which may happen twice. Resolves with the receiver's small response. */
export async function send(server: Server, queue: string, message: object, signal: AbortSignal): Promise<unknown> {
  const json = JSON.stringify(message);
  const count = Math.ceil(json.length / PIECE_LENGTH);
  const id = randomUUID();
  for (let index = 0; ; ) {
    const text = json.slice(index * PIECE_LENGTH, (index + 1) * PIECE_LENGTH);
    const receipt = await sendPiece(server, queue, { message: id, index, count, text }, PIECE_TIMEOUTS, signal);
    index = receipt ? index + 1 : 0;
    if (index === count) return receipt?.response;
  }
}

/** Whether anybody receives on that queue. The server's list of pollers would also name those that have died. */
export async function ping(server: Server, queue: string, signal: AbortSignal): Promise<boolean> {
  const piece = { message: randomUUID(), index: 0, count: 1, text: "{}" };
  return (await sendPiece(server, queue, piece, PING_TIMEOUTS, signal)) !== null;
}

/** Receives until `signal` aborts. `handle` must return within a second or two. If it fails, the message comes again. */
export function receive<Message>(
  server: Server,
  { queue, pollers, signal }: { queue: string; pollers: number; signal: AbortSignal },
  handle: (message: Message) => unknown,
): void {
  const incomplete = new Map<string, { texts: string[]; expiry: NodeJS.Timeout }>();

  async function accept({ message, index, count, text }: Piece): Promise<Receipt> {
    const { texts = [], expiry } = incomplete.get(message) ?? {};
    if (index > texts.length) return null;
    texts[index] = text;
    clearTimeout(expiry);
    incomplete.delete(message);
    if (index === count - 1) return { response: await handle(JSON.parse(texts.join(""))) };
    incomplete.set(message, { texts, expiry: setTimeout(() => incomplete.delete(message), INCOMPLETE_MS).unref() });
    return {};
  }

  async function poll(): Promise<void> {
    while (!signal.aborted && !server.closed.aborted) {
      try {
        const { input, finish } = await server.take(queue, signal);
        accept(input as Piece)
          .then(finish)
          .catch(() => {});
      } catch {
        // A lasting refusal, such as of the key, also fails the calls whose errors the user sees.
        await sleep(1000, null, { signal, ref: false }).catch(() => {});
      }
    }
  }
  for (let started = 0; started < pollers; started++) void poll();
}
