// The notes that a session's events add to the main transcript. They are not stored.

import { describeRunChanges } from "../../base/file-stats.ts";
import { capitalized } from "../../base/text.ts";
import type { ClientEvent } from "../../client/session-client.ts";
import { describeMergeWithProof, hasWarning } from "../../contract/describe-proof.ts";
import type { Roster } from "../roster.ts";
import { safeLine } from "../text.ts";
import type { Tone } from "../theme.ts";

/** Most notices only pass through the agent's line. Work that a merge has caught stays on the screen. */
const isSentBack = (notice: string) => notice.startsWith("sent back");

export function noteFor(update: ClientEvent, roster: Roster): { text: string; tone?: Tone } | undefined {
  if (update.type === "progress") return { text: update.text };
  if (update.type !== "session") return undefined;
  const { event } = update;
  switch (event.type) {
    case "warning":
      return { text: event.text, tone: "warning" };
    case "merge": {
      const tone = event.proof && hasWarning(event.proof) ? "warning" : "muted";
      return { text: `${authorOf(roster, event.agent)} ${describeMergeWithProof(event)}`, tone };
    }
    case "notice":
      if (isSentBack(event.text))
        return { text: `${authorOf(roster, event.agent)} was ${event.text}`, tone: "warning" };
      return event.url ? { text: `${authorOf(roster, event.agent)} ${event.text}` } : undefined;
    case "changes":
      return { text: describeRunChanges(event).map(capitalized).join("\n"), tone: "muted" };
    default:
      return undefined;
  }
}

function authorOf(roster: Roster, agent: string): string {
  const title = roster.child(agent)?.title;
  return title === undefined ? "The main agent" : `"${safeLine(title)}"`;
}

/**
 * Whether to fetch the agent's stored entries before showing the event. Always true for an event that is shown as a
 * note, which goes below the newest entries.
 */
export function mayFollowNewEntries(update: ClientEvent, agent: string): boolean {
  if (update.type !== "session") return false;
  const { event } = update;
  if (event.type === "warning" || event.type === "merge" || event.type === "changes") return true;
  if (event.type === "notice" && (event.url || isSentBack(event.text))) return true;
  return event.type !== "text" && (event.type === "agent" ? event.id : event.agent) === agent;
}
