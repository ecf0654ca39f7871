// What `start`, `send` and `stop` do.

import { Mutex } from "../base/async.ts";
import { DELIVERY_TEXT } from "../base/delivery-text.ts";
import { UsageError } from "../base/errors.ts";
import { randomId } from "../base/ids.ts";
import { checkLimit, LIMITS } from "../base/limits.ts";
import { count } from "../base/text.ts";
import type { OutsideAgent, StartedTask } from "../contract/outside-parent.ts";
import { bySession, labelOf, type Sessions } from "./sessions.ts";
import type { TaskInput } from "./tools.ts";

export interface Outcome {
  text: string;
  data?: Record<string, unknown>;
}

export class Actions {
  /** One start at a time, so that calls which come together share a session and its budget. */
  readonly #starts = new Mutex();

  constructor(private readonly sessions: Sessions) {}

  /** A start that is cancelled before its tasks are handed over starts nothing. */
  async start(tasks: readonly TaskInput[], signal: AbortSignal): Promise<Outcome> {
    checkLimit(LIMITS.tasksAtOnce, tasks.length);
    for (const { prompt } of tasks) checkLimit(LIMITS.prompt, prompt);
    const { agents, branch } = await this.#starts.run(new AbortController().signal, () => this.#start(tasks, signal));
    const lines = agents.map((agent) => `${labelOf(agent)} (${agent.role})${agent.remark ? `. ${agent.remark}` : ""}`);
    // Reports say "merged into your directory", which is then the branch's worktree.
    const note =
      branch && `Their work is committed to the branch ${branch}. The files in your directory do not change.`;
    if (note) lines.push(note);
    return {
      text: `Started ${count(agents.length, "agent")}:\n${lines.join("\n")}\nGet their reports with wait.`,
      data: { ids: agents.map(({ id }) => id), agents, note },
    };
  }

  async #start(inputs: readonly TaskInput[], signal: AbortSignal): Promise<{ agents: StartedTask[]; branch?: string }> {
    const { sessions } = this;
    const earlier = await this.#sessionNamedBy(inputs);
    const tasks = inputs.map(({ max_turns, ...rest }) => ({ ...rest, maxTurns: max_turns }));
    return sessions.use(earlier ?? sessions.own, async (client) => {
      if (earlier) await sessions.requireNoLooser(client);
      const { id, branch } = await client.summary();
      signal.throwIfAborted();
      const agents = await client.startAsParent(tasks, randomId());
      if (!earlier) sessions.own = id;
      for (const agent of agents) sessions.mine.add(agent.id);
      return { agents, branch: branch?.name };
    });
  }

  /** Tasks that resume or follow an earlier agent run in that agent's session. */
  async #sessionNamedBy(tasks: readonly TaskInput[]): Promise<string | undefined> {
    const inCall = new Set(tasks.flatMap(({ name, title }) => [name?.toLowerCase(), title.toLowerCase()]));
    const leaders = tasks.flatMap(({ after = [] }) => after).filter((name) => !inCall.has(name.trim().toLowerCase()));
    const references = [...tasks.flatMap(({ resume }) => resume ?? []), ...leaders];
    if (references.length === 0) return undefined;
    const find = await this.sessions.finder();
    const found = new Set(references.flatMap((reference) => find(reference)?.session ?? []));
    if (found.size <= 1) return [...found][0];
    throw new UsageError(
      'The agents in "resume" and "after" are of different sessions. Start those tasks in separate calls.',
    );
  }

  async send(to: string, text: string): Promise<Outcome> {
    checkLimit(LIMITS.message, text);
    const [agent] = (await this.sessions.claim([to])) as [OutsideAgent];
    return this.sessions.use(agent.session, async (client) => {
      await this.sessions.requireNoLooser(client);
      const delivery = await client.sendAsParent(agent.id, text);
      const { requests } = await client.stateAsParent([]);
      const isHeld = requests.some(({ params }) => "agent" in params && params.agent.id === agent.id);
      const remark = isHeld ? " It still waits for the user: a message answers no request." : "";
      return { text: `Queued for ${labelOf(agent)}. ${DELIVERY_TEXT[delivery]}${remark}` };
    });
  }

  async stop(references: readonly string[]): Promise<Outcome> {
    const agents = await this.sessions.claim(references);
    const running = bySession(agents.filter(({ hasEnded }) => !hasEnded));
    await Promise.all(
      running.map(([session, ids]) => this.sessions.use(session, (client) => client.stopAsParent(ids))),
    );
    const lines = agents.map((agent) => `${labelOf(agent)} ${agent.hasEnded ? "had already ended" : "is stopped"}.`);
    return { text: `${lines.join("\n")}\nThe reports, from wait, say what became of the work.` };
  }
}
