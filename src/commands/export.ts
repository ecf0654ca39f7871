// /export: writes the main agent's conversation to a Markdown file.

import { existsSync, mkdirSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { conversationEntries, unreadShellEntries } from "../agent/entries.ts";
import { explainFullDisk } from "../base/disk-errors.ts";
import { codeOf } from "../base/errors.ts";
import { escapeControls } from "../base/escape-controls.ts";
import { fenced } from "../base/markdown.ts";
import { expandTilde } from "../base/paths.ts";
import { describeShellResult } from "../base/plain-output.ts";
import { oneLine } from "../base/text.ts";
import { tryLstat } from "../base/try-stat.ts";
import { writeWhole } from "../base/whole-files.ts";
import type { Entry } from "../contract/entries.ts";
import type { CommandContext } from "./command.ts";

const FORCE_FLAG = /^--force(\s+|$)|\s+--force$/;

export function exportConversation(argument: string, context: CommandContext): string {
  const { store, session, tree, secrets } = context;
  const entries = [...conversationEntries(store, tree.main.id).entries, ...unreadShellEntries(store, tree.main.id)];
  if (entries.length === 0) throw new Error("There is no conversation to export yet.");
  const path = destinationFor(argument.replace(FORCE_FLAG, "").replace(/^(["'])(.*)\1$/, "$2"), context);
  // Secrets that were learned after a message was stored are hidden too.
  const text = escapeControls(secrets.redact(`# Covey session ${session}\n\n${toMarkdown(entries)}\n`));
  if (!FORCE_FLAG.test(argument) && isTaken(path))
    throw new Error(`${path} exists. Name another file, or replace it with: /export --force ${argument}`);
  try {
    mkdirSync(dirname(path), { recursive: true });
    writeWhole(path, text, 0o600);
  } catch (error) {
    const advice = explainFullDisk(error, path) ?? "Name another file.";
    throw new Error(`${path} could not be written (${codeOf(error)}). ${advice}`);
  }
  return `Wrote the conversation to ${path}`;
}

/** A link that leads nowhere counts too. */
const isTaken = (path: string): boolean => tryLstat(path) !== undefined;

function destinationFor(name: string, { store, session, tree, userHome }: CommandContext): string {
  if (name.startsWith("-")) throw new Error("Usage: /export [--force] [file]");
  // With --branch the agent works in a worktree, where the file would be committed.
  const cwd = store.sessions.get(session)?.cwd ?? tree.main.spec.cwd;
  const path = resolve(cwd, expandTilde(name, userHome));
  if (!name.endsWith("/") && !(existsSync(path) && statSync(path).isDirectory())) return path;
  for (let number = 1; ; number++) {
    const file = join(path, `covey-${session}${number > 1 ? `-${number}` : ""}.md`);
    if (!existsSync(file)) return file;
  }
}

function toMarkdown(entries: readonly Entry[]): string {
  const tools = new Map(entries.flatMap((entry) => (entry.kind === "call" ? [[entry.id, entry.tool] as const] : [])));
  const isAgents = (entry: Entry | undefined) => ["reply", "call", "result"].includes(entry?.kind ?? "");
  return entries
    .flatMap((entry, at) => [
      ...(isAgents(entry) && !isAgents(entries[at - 1]) ? ["## Covey"] : []),
      sectionOf(entry, tools).trimEnd(),
    ])
    .join("\n\n");
}

function sectionOf(entry: Entry, tools: ReadonlyMap<string, string>): string {
  switch (entry.kind) {
    case "prompt":
      return `## User\n\n${entry.text}${entry.attached ? `\n\n*Attached: ${entry.attached.join(", ")}*` : ""}`;
    case "shell":
      return `## User's command\n\n${fenced(`$ ${entry.command}\n${describeShellResult(entry)}`)}`;
    case "reply":
      return entry.text;
    case "call":
      return `**Call of ${entry.tool}**\n\n${fenced(JSON.stringify(entry.input, null, 2), "json")}`;
    case "result":
      return `**${entry.isError ? "Error from" : "Result of"} ${tools.get(entry.id) ?? "a tool"}**\n\n${fenced(entry.text)}`;
    case "message":
      return `## Message from ${oneLine(entry.from, 200)}\n\n${entry.text}`;
    case "report":
      return [`## Report of ${oneLine(entry.title, 200)} (${entry.state})`, entry.remark, entry.text]
        .filter(Boolean)
        .join("\n\n");
    case "compacted":
      return "*The conversation was compacted here.*";
  }
}
