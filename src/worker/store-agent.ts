import { unansweredCalls } from "../agent/conversation.ts";
import type { TurnInput } from "../remote/turn.ts";
import { type AgentSpec, OUTSIDE_KEY_PREFIX } from "../store/agent-spec.ts";
import type { AgentRecord } from "../store/agents.ts";
import type { Store } from "../store/store.ts";

/**
 * Stores the task's agent as an interrupted child of `main`, so that it goes on from wherever its conversation ends.
 * Its parent is outside, so a hook's question goes to the user.
 */
export function storeAgent(store: Store, main: AgentRecord, spec: AgentSpec, { agent: id, conversation }: TurnInput) {
  const spawnKey = OUTSIDE_KEY_PREFIX + id;
  store.agents.save({ ...main, id, parent: main.id, depth: 1, spawnKey, spec, state: "stopped" });
  if (!conversation) return;
  const { prefix, messages } = conversation;
  const stored = store.conversations.start(id, prefix).id;
  for (const message of messages) store.conversations.append(stored, message);
  // An earlier turn may have been stopped in the middle of this call, which must not be repeated blindly.
  const [open] = unansweredCalls(messages);
  if (open) store.conversations.markStarted(stored, open.id);
  // A compaction preserves the last prompt that was read.
  const prompt = messages.findLast((message) => message.role === "user" && message.turnsBefore !== undefined);
  if (prompt?.role !== "user") return;
  store.inbox.post(id, null, { kind: "prompt", text: prompt.text });
  store.inbox.markDelivered(store.inbox.pending(id));
}
