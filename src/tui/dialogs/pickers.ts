// The dialogs that slash commands open to pick a model, a session, an agent or a kept worktree.

import { basename } from "node:path";
import { roughDuration } from "../../base/text.ts";
import type { KeptWorktree, SessionClient } from "../../client/session-client.ts";
import type { ListedSession, StoredSession } from "../../client/session-launcher.ts";
import { describeProof } from "../../contract/describe-proof.ts";
import { agentLine, type Columns, columnsFor } from "../panels/agent-line.ts";
import type { Roster } from "../roster.ts";
import { alignLeftRight, safeLine } from "../text.ts";
import { textBlocks } from "../transcript/block.ts";
import type { Choice } from "./dialog.ts";
import type { DialogQueue } from "./dialog-queue.ts";
import { diffBlocks } from "./requests.ts";

export async function pickModel(dialogs: DialogQueue, models: readonly string[], prices: Record<string, string> = {}) {
  const { renderContext } = dialogs;
  const labelOf = (model: string, isInUse: boolean) => (width: number) =>
    alignLeftRight(
      safeLine(isInUse ? `${model} (in use)` : model),
      renderContext.theme.paint("dim", safeLine(prices[model] ?? "")),
      width,
    );
  const choices: Choice<string | null>[] = [
    ...models.map((model, index) => ({ value: model, label: labelOf(model, index === 0) })),
    { value: null, label: "Another", field: { label: "provider/model" } },
  ];
  const title = "Choose a model (prices for a million tokens)";
  const answer = await dialogs.ask({ title, choices, isForeground: true });
  return answer?.value ?? answer?.text;
}

export async function pickSession(dialogs: DialogQueue, sessions: readonly StoredSession[]) {
  const choices = sessions.map(({ id, usedAt, firstPrompt }) => {
    const when = new Date(usedAt).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
    const label = (width: number) =>
      alignLeftRight(safeLine(firstPrompt), dialogs.renderContext.theme.paint("dim", safeLine(when)), width);
    return { value: id, label };
  });
  return (await dialogs.ask({ title: "Resume a session", choices, isForeground: true }))?.value;
}

export async function pickLiveSession(dialogs: DialogQueue, sessions: readonly ListedSession[]) {
  const { theme } = dialogs.renderContext;
  const choices = sessions.map(({ session, state, startedAt, cwd, title }) => {
    const place = theme.paint("dim", `${safeLine(basename(cwd))}, ${roughDuration(Date.now() - startedAt)}`);
    const shownState = theme.paint(state === "waiting" ? "warning" : "muted", state.padEnd("interrupted".length));
    const label = (width: number) => alignLeftRight(`${shownState} ${safeLine(title || session)}`, place, width);
    return { value: session, label };
  });
  return (await dialogs.ask({ title: "Attach to a session", choices, isForeground: true, cancelHint: "quit" }))?.value;
}

/** The answer's value is a child's number, counted from 1, or a kept worktree. */
export function pickAgent(dialogs: DialogQueue, roster: Roster, kept: readonly KeptWorktree[]) {
  const { renderContext } = dialogs;
  const rows = roster.children.map((agent) => ({ agent, depth: 0 }));
  const digits = String(rows.length).length;
  let measured: { width: number; columns: Columns } | undefined;
  const children = rows.map(({ agent }, index) => ({
    value: index + 1,
    label(fullWidth: number) {
      const [width, currentRow] = [fullWidth - digits - 1, roster.child(agent.id) ?? agent];
      if (measured?.width !== width) measured = { width, columns: columnsFor(rows, width) };
      const line = agentLine(renderContext, roster, { agent: currentRow, depth: 0 }, measured);
      return `${renderContext.theme.paint("dim", String(index + 1).padStart(digits))} ${line}`;
    },
  }));
  const worktrees = kept.map((worktree) => {
    const name = `${renderContext.theme.paint("warning", "Kept worktree")} ${safeLine(worktree.title)}`;
    const label = (width: number) =>
      alignLeftRight(
        `${name}  ${renderContext.theme.paint("muted", safeLine(worktree.reason))}`,
        renderContext.theme.paint("dim", worktree.id),
        width,
      );
    return { value: worktree, label };
  });
  return dialogs.ask<number | KeptWorktree>({
    title: "Agents",
    choices: [...children, ...worktrees],
    isForeground: true,
    alternateKey: { action: "viewer.print", effect: "print" },
  });
}

/**
 * Shows a kept worktree's diff, and lets the user keep, merge or discard it. Resolves with a message, or "" if the user
 * backs out.
 */
export async function reviewKeptWorktree(
  dialogs: DialogQueue,
  client: SessionClient,
  { id, title, reason, proof }: KeptWorktree,
): Promise<string> {
  const { renderContext } = dialogs;
  const diff = (await client.diffKeptWorktree(id)) || "It changes no tracked file.";
  // This dialog opens a moment after the picker closes, so a stray Enter on the first choice must be harmless.
  const choices = [
    { value: "keep", label: "Keep" },
    { value: "merge", label: "Merge" },
    { value: "discard", label: "Discard" },
  ] as const;
  const text = proof ? `${describeProof(proof)}\n${reason}` : reason;
  const body = [...textBlocks(renderContext, text), ...diffBlocks(renderContext, diff)];
  const answer = await dialogs.ask({ title: `Kept worktree "${title}"`, body, choices, isForeground: true });
  if (answer?.value === "merge" || answer?.value === "keep") return client.settleKeptWorktree(id, answer.value);
  const isSure = answer && (await dialogs.confirm(`Discard "${title}"?`, "Discard it. It can be restored for 30 days"));
  return isSure ? client.settleKeptWorktree(id, "discard") : "";
}
