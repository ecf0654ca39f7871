import type { Message } from "../model/messages.ts";
import type { Store } from "../store/store.ts";
import type { TaskMail } from "./task-mail.ts";
import type { UpdateSender } from "./update-sender.ts";

/** Turns what is stored for the agent from now on into updates. Its descendants' usage and failures count as its own. */
export function reportProgress(agent: string, store: Store, mail: TaskMail, updates: UpdateSender): void {
  let current = store.conversations.newestIdOf(agent);
  store.conversations.observer = {
    onStart(owner, id, prefix) {
      if (owner !== agent) return;
      current = id;
      updates.add({ kind: "conversation", prefix });
    },
    onAppend(conversation, stored) {
      if (conversation !== current) return;
      const message = stored as Message;
      updates.add({ kind: "message", message: message.role === "user" ? mail.forSession(message) : message });
    },
  };
  store.ledger.observer = {
    onModelCall: (model, usage, span) => updates.add({ kind: "model call", model, usage, span }),
    onToolCall(caller, facts, span) {
      const { failedCommand } = facts;
      if (caller === agent) updates.add({ kind: "tool call", facts, span });
      else if (failedCommand) updates.add({ kind: "tool call", facts: { tool: null, failedCommand }, span });
    },
  };
}
