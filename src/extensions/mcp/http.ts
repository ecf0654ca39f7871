import { StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import type { Host } from "../../api/index.ts";
import { isOver, LIMITS } from "../../base/limits.ts";

/** The SDK would read an answer of any length into memory. */
export function httpTransport(
  host: Host,
  { url, headers }: { url: URL; headers: Record<string, string> },
  onTooLong: () => void,
): StreamableHTTPClientTransport {
  const fetch: Host["fetch"] = async (to, init) => {
    const response = await host.fetch(to, init);
    // A GET is the stream of notifications, which adds up for as long as the connection lasts.
    if (init?.method !== "POST" || !response.body) return response;
    let size = 0;
    const meter = new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk, output) {
        size += chunk.length;
        if (isOver(LIMITS.mcpMessage, size)) onTooLong();
        else output.enqueue(chunk);
      },
    });
    return new Response(response.body.pipeThrough(meter), response);
  };
  return new StreamableHTTPClientTransport(url, { fetch, requestInit: { headers } });
}
