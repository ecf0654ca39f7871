// Finds out how a server wants a connection to begin.
import { ProtocolError, ProtocolErrorCode, SdkError, SdkErrorCode, SdkHttpError } from "@modelcontextprotocol/client";
import { dig, parseJson } from "../../base/json.ts";
import type { Address } from "./address.ts";

export const NEWEST_REVISION = "2026-07-28";

/** `discover` begins the newest revision, and `initialize` the earlier ones. `sse` is `initialize` over HTTP with SSE. */
export type Handshake = "initialize" | "discover" | "sse";

/** What a server on HTTP with SSE answers to a POST at its stream's URL. */
const NOT_STREAMABLE = [400, 404, 405];
const GUESS_SECONDS = 10;

/**
 * Returns what the first successful `attempt` does. Each attempt must use a new connection.
 *
 * The SDK's own negotiation begins with `server/discover`, at which some older servers exit or hang. Beginning with
 * `initialize` costs those nothing, and a server that speaks only the newest revision refuses it at once.
 */
export async function negotiate<Connection>(
  address: Address,
  attempt: (handshake: Handshake, seconds?: number) => Promise<Connection>,
): Promise<Connection> {
  if ("url" in address && address.isSse) return attempt("sse");
  const startedAt = performance.now();
  try {
    return await attempt("initialize");
  } catch (error) {
    const cause = dig(error, "cause") ?? error;
    if (cause instanceof SdkError && cause.code === SdkErrorCode.RequestTimeout) throw error;
    const revisions = revisionsNamedIn(cause);
    if (revisions?.includes(NEWEST_REVISION)) return attempt("discover");
    if (revisions?.length)
      throw new Error(
        `It speaks MCP ${revisions.join(", ")}, and the newest that Covey speaks is ${NEWEST_REVISION}. Update Covey, or use another version of the server.`,
      );
    const maySpeakSse = cause instanceof SdkHttpError && NOT_STREAMABLE.includes(cause.status);
    // The later attempts are guesses. They get little more time than the first took, whose error says best what is wrong.
    const seconds = GUESS_SECONDS + (2 * (performance.now() - startedAt)) / 1000;
    return attempt("discover", seconds)
      .catch(() => (maySpeakSse ? attempt("sse", seconds) : Promise.reject(error)))
      .catch(() => Promise.reject(error));
  }
}

/** The revisions that a server says it speaks, if the error is its refusal of the one that was offered. */
function revisionsNamedIn(error: unknown): unknown[] | undefined {
  const body = error instanceof SdkHttpError ? parseJson(String(dig(error.data, "text"))) : undefined;
  const refusal = error instanceof ProtocolError ? error : dig(body, "error");
  const supported = dig(refusal, "data", "supported");
  const isAboutRevision = dig(refusal, "code") === ProtocolErrorCode.UnsupportedProtocolVersion;
  return isAboutRevision && Array.isArray(supported) ? supported : undefined;
}
