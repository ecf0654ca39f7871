// Lists, traces and prunes stored sessions, without opening them.

import { existsSync } from "node:fs";
import { clipEntries, conversationEntries } from "../agent/entries.ts";
import { DAY_MS } from "../base/clock.ts";
import type { Trace, TracedAgent } from "../contract/trace.ts";
import type { AgentRecord } from "../store/agents.ts";
import { ownWorktreeOf } from "../store/attempts.ts";
import { infoOf } from "../tree/agent-info.ts";
import { proofOf } from "../tree/proofs.ts";
import { findSession, projectDirectory } from "./choose-session.ts";
import { type Pruned, prune } from "./prune.ts";
import type { StoredSessionServices } from "./stored-session-services.ts";

const MAX_SESSIONS = 100;
const MAX_PROMPTS = 100;
/** In the trace of more agents than this, the children share `MAX_TRACE_CHARACTERS`, or no browser could open it. */
const MAX_WHOLE_TRANSCRIPTS = 1000;
const MAX_TRACE_CHARACTERS = 50_000_000;

export class History {
  constructor(private readonly services: StoredSessionServices) {}

  /** Newest first. */
  sessionsIn(cwd: string): { id: string; usedAt: number; firstPrompt: string }[] {
    const { sessions } = this.services.store;
    return sessions
      .recentIn(projectDirectory(this.services, cwd), MAX_SESSIONS)
      .map(({ id, usedAt }) => ({ id, usedAt, firstPrompt: sessions.firstPromptOf(id) }));
  }

  /** Newest first. A directory that does not exist has no sessions. */
  pageOfSessions({ cwd, after, limit }: { cwd?: string; after?: { usedAt: number; id: string }; limit: number }) {
    const { sessions } = this.services.store;
    const directory = cwd && existsSync(cwd) ? projectDirectory(this.services, cwd) : cwd;
    return sessions
      .page(directory, after, limit)
      .map(({ id, cwd, usedAt }) => ({ id, cwd, usedAt, firstPrompt: sessions.firstPromptOf(id) }));
  }

  /** Newest first. */
  promptsIn(cwd: string, limit = MAX_PROMPTS): string[] {
    return this.services.store.sessions.promptsIn(projectDirectory(this.services, cwd), limit);
  }

  /** Removes the sessions, of every directory, that were last used more than that many days ago. */
  prune(days: number): Pruned {
    return prune(this.services, this.services.clock.now() - days * DAY_MS);
  }

  /** The trace of the session whose id starts with `id`, or else of the directory's newest session. */
  trace(cwd: string, id?: string): Omit<Trace, "agents"> & { agents: Omit<TracedAgent, "changes">[] } {
    const { store } = this.services;
    const session = findSession(this.services, projectDirectory(this.services, cwd), id ?? true);
    const main = store.agents.mainOf(session.id);
    const detailedProofOf = (agent: AgentRecord) => {
      const worktree = ownWorktreeOf(store, agent);
      return (worktree && proofOf(worktree)) ?? null;
    };
    const records = main ? [main, ...store.agents.descendantsOf(main.id)] : [];
    const room = records.length > MAX_WHOLE_TRANSCRIPTS ? MAX_TRACE_CHARACTERS / records.length : Infinity;
    const agents = records.map((agent) => ({
      ...infoOf(store, agent),
      proof: detailedProofOf(agent),
      depth: agent.depth,
      timeline: store.ledger.timelineOf(agent.id),
      entries: clipEntries(conversationEntries(store, agent.id).entries, agent === main ? Infinity : room),
    }));
    return { session: session.id, cwd: session.cwd, usage: store.ledger.usageOfSession(session.id), agents };
  }
}
