import { duration } from "../base/text.ts";
import { summarizeArguments } from "../base/tool-call.ts";
import type { AgentEvent } from "../contract/events.ts";

/** What an agent is doing that the store does not hold yet. */
export interface Activity {
  /** The text that is streaming. The object is replaced once the text is stored, or voided by a retry. */
  reply: { text: string };
  /** The tool calls that are running, oldest first. */
  calls: { id: string; summary: string }[];
  /** The newest notice, until the agent's next event. */
  notice: string;
}

export const noActivity = (): Activity => ({ reply: { text: "" }, calls: [], notice: "" });

/** Snapshots and fronts both use this, so that a snapshot plus the later events equals a later snapshot. */
export function updateActivity(activity: Activity, event: AgentEvent): void {
  if (event.type === "usage") return;
  activity.notice = event.type === "notice" ? event.text : "";
  if (event.type === "retry") activity.notice = `retry ${event.attempt} in ${duration(event.waitMs)}: ${event.reason}`;
  if (event.type === "tool_call")
    activity.calls.push({ id: event.id, summary: `${event.tool} ${summarizeArguments(event.input)}` });
  if (event.type === "tool_result") activity.calls = activity.calls.filter(({ id }) => id !== event.id);
  if (event.type === "text") activity.reply.text += event.text;
  else if (event.type !== "notice") activity.reply = { text: "" };
}
