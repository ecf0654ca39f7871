import type { Clock } from "../base/clock.ts";
import { totalsOf } from "../base/file-stats.ts";
import { count, listOf, oneLine, roughDuration } from "../base/text.ts";
import { describeUsage } from "../base/usage.ts";
import type { AgentRecord } from "../store/agents.ts";
import type { Store } from "../store/store.ts";
import { infoOf } from "../tree/agent-info.ts";
import type { Tree } from "../tree/tree.ts";
import { describeStatus } from "./run-endings.ts";

const MAX_WARNINGS = 5;
const MAX_NAMED = 5;
const MAX_TITLE_LENGTH = 40;

/**
 * The time during which a session works with no terminal. It is stored, because the session's process has usually left
 * by the time that the user comes back.
 */
export class Absence {
  /** False until this process has worked without a terminal, even if an earlier one did. */
  isGoingOn = false;

  constructor(private readonly parts: { session: string; store: Store; clock: Clock; tree: Tree }) {}

  begin(): void {
    const { session, store, clock } = this.parts;
    this.isGoingOn = true;
    if (!store.sessions.absenceOf(session)) store.sessions.saveAbsence(session, { since: clock.now(), warnings: [] });
  }

  /** Keeps the newest warnings, which are in no transcript. */
  noteWarning(text: string): void {
    const { session, store } = this.parts;
    const absence = this.isGoingOn && store.sessions.absenceOf(session);
    if (absence)
      store.sessions.saveAbsence(session, { ...absence, warnings: [...absence.warnings, text].slice(-MAX_WARNINGS) });
  }

  /** Call this as the session closes. The absence stays stored. */
  stopRecording(): void {
    this.isGoingOn = false;
  }

  /** Returns a short account of what happened meanwhile, or `null` if nothing ran without a terminal. */
  end(waitingRequests: number): string | null {
    const { session, store, clock, tree } = this.parts;
    const absence = store.sessions.absenceOf(session);
    this.isGoingOn = false;
    if (!absence) return null;
    store.sessions.saveAbsence(session, null);
    const ending = tree.isQuiet ? store.sessions.lastEndingOf(session) : undefined;
    const changed = ending?.changes.files ?? [];
    const ended = store.agents.inSession(session).filter(({ endedAt }) => endedAt !== null && endedAt >= absence.since);
    const lines = [
      ending ? describeStatus(ending) : !tree.isQuiet && "The job is still going on.",
      ...describeEnded(store, ended),
      changed.length > 0 && `It changed ${totalsOf(changed)}. /diff shows them.`,
      ending && ending.refused.length > 0 && `${count(ending.refused.length, "call")} refused.`,
      waitingRequests > 0 && `${count(waitingRequests, "request")} waiting for you.`,
      ...absence.warnings.map((warning) => `Warning: ${warning}`),
      `So far: ${describeUsage(store.ledger.usageOfSession(session))}.`,
    ];
    const heading = `While you were away (${roughDuration(clock.now() - absence.since)}):`;
    return [heading, ...lines.flatMap((line) => (line ? `- ${line}` : []))].join("\n");
  }
}

function describeEnded(store: Store, agents: readonly AgentRecord[]): string[] {
  const infos = agents.map((agent) => infoOf(store, agent));
  const groups = {
    Done: infos.filter(({ state }) => state === "done"),
    Failed: infos.filter(({ state }) => state === "failed"),
    Blocked: infos.filter(({ isBlocked }) => isBlocked),
    Stopped: infos.filter(({ state, isBlocked }) => state === "stopped" && !isBlocked),
    "Not merged, and kept in /agents": infos.filter(({ worktree }) => worktree?.outcome === "kept"),
  };
  return Object.entries(groups).flatMap(([heading, group]) => {
    const titles = group.map(({ title }) => `"${oneLine(title, MAX_TITLE_LENGTH)}"`);
    return titles.length > 0 ? `${heading}: ${listOf(titles, MAX_NAMED)}.` : [];
  });
}
