// A fork is a child agent that starts with its parent's conversation, and so shares the parent's prompt cache.
import type { Message, Prefix } from "../model/messages.ts";
import type { Store } from "../store/store.ts";
import { unansweredCalls } from "./conversation.ts";
import child from "./prompts/child.md";
import fork from "./prompts/fork.md";
import { roleSection } from "./system-prompt.ts";

const TASK_HEADING = "# Your task\n";

/**
 * A fork's first message. It carries the fork's role as well as its task, since a fork keeps its parent's system
 * prompt.
 */
export const forkBrief = (roleInstructions: string, task: string): string =>
  [fork, child, roleSection(roleInstructions), TASK_HEADING + task]
    .flatMap((section) => section.trim() || [])
    .join("\n\n");

/** The task in a fork's first message. Any other prompt is returned as it is. */
export const taskInBrief = (prompt: string): string =>
  prompt.startsWith(fork.trim()) ? prompt.slice(prompt.indexOf(TASK_HEADING) + TASK_HEADING.length) : prompt;

/**
 * Reads the parent's conversation, and throws if it cannot. Returns a function that forks that conversation for a
 * child.
 */
export function forkFrom({ conversations }: Store, parent: string): (child: string) => void {
  const source = conversations.newestOf<Prefix, Message>(parent);
  return (child) => {
    // A parent that has no conversation yet has nothing to share.
    if (!source) return;
    const id = conversations.fork(child, source);
    // Answer the parent's open calls with the same text in every fork, so that siblings share the cache up to their
    // tasks.
    for (const call of unansweredCalls(source.messages)) {
      const text = "Your parent is handling this call.";
      conversations.append<Message>(id, { role: "tool", callId: call.id, tool: call.name, text, isError: false });
    }
  };
}

/**
 * Makes sibling forks wait until the response to the first fork's request begins. A provider writes its prompt cache
 * only then, so forks that all sent at once would each pay for the write.
 */
export class ForkGate {
  readonly #leaders = new Map<string, Promise<void>>();

  /**
   * The first fork to arrive at `point` gets `null` and may send at once. Later forks get the first fork's `begun` to
   * wait for.
   */
  arrive(point: string, begun: Promise<void>): Promise<void> | null {
    const leader = this.#leaders.get(point);
    if (!leader) this.#leaders.set(point, begun);
    return leader ?? null;
  }
}
