import { type JSONRPCMessage, ReadBuffer, serializeMessage, type Transport } from "@modelcontextprotocol/client";
import type { Server } from "../../api/index.ts";
import { LIMITS } from "../../base/limits.ts";

/** The SDK's own transport would start the process itself, and so out of Covey's hands. */
export class StdioTransport implements Transport {
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: (message: JSONRPCMessage) => void;

  constructor(
    private readonly server: Server,
    private readonly onTooLong: () => void,
  ) {}

  async start(): Promise<void> {
    void this.server.ended.then(() => this.onclose?.());
    this.#read().catch(() => this.close());
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.server.write(serializeMessage(message));
  }

  close(): Promise<void> {
    return this.server.stop();
  }

  async #read(): Promise<void> {
    const buffer = new ReadBuffer({ maxBufferSize: LIMITS.mcpMessage.most });
    for await (const chunk of this.server.stdout) {
      try {
        buffer.append(Buffer.from(chunk));
      } catch {
        return this.onTooLong();
      }
      for (;;) {
        try {
          const message = buffer.readMessage();
          if (!message) break;
          this.onmessage?.(message);
        } catch (error) {
          // A line of JSON that is no message, such as a log's, is passed over.
          this.onerror?.(error as Error);
        }
      }
    }
  }
}
