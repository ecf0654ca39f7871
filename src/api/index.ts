// The package entry `covey/api`. Every export must keep working in all later releases, so add sparingly.
export type { Usage } from "../base/usage.ts";
export type { AgentInfo, Agents, Caller, Ending, Group, GroupLimits, Task } from "../contract/agents.ts";
export type { Entry, EntryPage } from "../contract/entries.ts";
export type { SessionEvent } from "../contract/events.ts";
export type { Extension, Host } from "../contract/host.ts";
export type { Member, Members, News } from "../contract/members.ts";
export type { Scene, Subject } from "../contract/moments.ts";
export type { Proof } from "../contract/proof.ts";
export { type AgentState, agentStatusState } from "../contract/states.ts";
export type { Server, SourcedTool } from "../contract/tool-sources.ts";
export type { Canvas, Span, View } from "../contract/views.ts";
