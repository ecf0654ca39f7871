import * as z from "zod";
import type { Host } from "../../api/index.ts";
import { DELIVERY_TEXT } from "../../base/delivery-text.ts";
import { lazySchema } from "../../base/lazy-schema.ts";
import { agentLabel } from "./describe.ts";

export function addSendMessageTool(host: Host): void {
  host.addTool({
    name: "send_message",
    description: 'Queue a message for an agent: its id, name or "parent".',
    changesFiles: false,
    parameters: lazySchema(() => z.strictObject({ to: z.string(), text: z.string().trim().min(1) })),
    comesWith: "agent",
    run({ to, text }, caller) {
      const { recipient, delivery } = caller.send(to, text);
      return `Queued for ${agentLabel(recipient)}. ${DELIVERY_TEXT[delivery]}`;
    },
  });
}
