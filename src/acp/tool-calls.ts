// Describes Covey's tool calls in the protocol's terms.
import { resolve } from "node:path";
import type { PlanEntry, ToolCall, ToolCallContent, ToolKind } from "@agentclientprotocol/sdk";
import { isObject } from "../base/json.ts";
import { fenced as inFence } from "../base/markdown.ts";
import { oneLine } from "../base/text.ts";
import { summarizeArguments } from "../base/tool-call.ts";

const MAX_TITLE_LENGTH = 200;

const KINDS = new Map<string, ToolKind>([
  ["read", "read"],
  ["skill", "read"],
  ["edit", "edit"],
  ["write", "edit"],
  ["notebook_edit", "edit"],
  ["grep", "search"],
  ["glob", "search"],
  ["code_intel", "search"],
  ["bash", "execute"],
  ["job", "execute"],
  ["web_fetch", "fetch"],
  ["web_search", "fetch"],
  ["todo", "think"],
]);

const PLAN_STATUSES = new Map<unknown, PlanEntry["status"]>([
  ["doing", "in_progress"],
  ["done", "completed"],
]);

export interface Call {
  tool: string;
  input: unknown;
}

export const textContent = (text: string): ToolCallContent[] =>
  text ? [{ type: "content", content: { type: "text", text } }] : [];

/** Editors render text as Markdown, which would garble a program's output. */
export const fenced = (text: string, language = ""): string => (text.trim() ? inFence(text.trimEnd(), language) : "");

export function textArgument({ input }: Call, name: string): string | undefined {
  const value = isObject(input) ? input[name] : undefined;
  return typeof value === "string" ? value : undefined;
}

export function describeCall(call: Call, cwd: string): Omit<ToolCall, "toolCallId"> {
  const { tool, input } = call;
  const path = textArgument(call, "path");
  const line = isObject(input) && tool === "read" ? Number(input.offset) : 0;
  const location = path && { path: resolve(cwd, path), ...(Number.isInteger(line) && line > 0 && { line }) };
  return {
    title: oneLine(`${tool} ${summarizeArguments(input)}`.trim(), MAX_TITLE_LENGTH),
    name: tool,
    kind: KINDS.get(tool) ?? "other",
    rawInput: input,
    ...(location && { locations: [location] }),
  };
}

/** `overwritten` is what a `write` replaced: `null` for a new file, and `undefined` if that is not known. */
export function diffOf(call: Call, cwd: string, overwritten?: string | null): ToolCallContent[] {
  const path = textArgument(call, "path");
  const oldText = call.tool === "edit" ? textArgument(call, "old_string") : overwritten;
  const newText = textArgument(call, call.tool === "edit" ? "new_string" : "content");
  if (path === undefined || oldText === undefined || newText === undefined) return [];
  return [{ type: "diff", path: resolve(cwd, path), oldText, newText }];
}

export function planOf({ tool, input }: Call): PlanEntry[] | undefined {
  if (tool !== "todo" || !isObject(input) || !Array.isArray(input.items)) return undefined;
  return input.items.filter(isObject).map(({ text, status }) => ({
    content: String(text),
    priority: "medium",
    status: PLAN_STATUSES.get(status) ?? "pending",
  }));
}
