// Helpers that escape, cut, pad and format screen lines. Text from outside Covey must first go through `safe` or
// `safeLine`.
import { sliceByColumn, visibleWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { escapeControls } from "../base/escape-controls.ts";
import { head, oneLine } from "../base/text.ts";
import { dollars, isUsed, tokenCell, totalTokens, type Usage } from "../base/usage.ts";

/** Wider than any screen. */
const MAX_LINE_LENGTH = 500;
const RESET = "\x1b[0m";

/** Escapes control characters and expands tabs, so that the text cannot control the terminal. */
export const safe = (text: string): string => escapeControls(text).replaceAll("\t", "    ");

/** Escapes control characters, and reduces the text to one line of limited length. */
export const safeLine = (text: string): string =>
  escapeControls(oneLine(head(text, 2 * MAX_LINE_LENGTH), MAX_LINE_LENGTH));

/** Cuts a line to the width, and marks the cut with an ellipsis. */
export function fit(line: string, width: number): string {
  if (visibleWidth(line) <= width) return line;
  return width < 1 ? "" : `${sliceByColumn(line, 0, width - 1, true)}…${RESET}`;
}

export function pad(line: string, width: number): string {
  const fitted = fit(line, width);
  return fitted + " ".repeat(Math.max(0, width - visibleWidth(fitted)));
}

/** Aligns one text to the left of a line and the other to the right. If both do not fit, the left text is cut. */
export const alignLeftRight = (left: string, right: string, width: number): string =>
  right ? fit(`${pad(left, width - visibleWidth(right) - 2)}  ${right}`, width) : fit(left, width);

/** Joins as many whole parts as fit in the width, and at least the first. */
export function joinToFit(parts: readonly string[], width: number): string {
  const line = parts.join(" · ");
  return parts.length < 2 || visibleWidth(line) <= width ? line : joinToFit(parts.slice(0, -1), width);
}

export const wrap = (text: string, width: number): string[] => wrapTextWithAnsi(text, Math.max(1, width));

/** Puts `mark` before the first line, and indents the other lines by its width. */
export const hangingIndent = (mark: string, lines: readonly string[]): string[] =>
  lines.map((line, index) => (index === 0 ? mark : " ".repeat(visibleWidth(mark))) + line);

export const titledRule = (title: string, width: number): string =>
  fit(`── ${title} ${"─".repeat(Math.max(0, width - visibleWidth(title) - 4))}`, width);

export function shortNumber(amount: number): string {
  const [unit, suffix] = amount >= 999_500 ? [1e6, "M"] : amount >= 1000 ? [1000, "k"] : [1, ""];
  return `${Number((amount / unit).toFixed(amount / unit < 100 ? 1 : 0))}${suffix}`;
}

export function shortTime(ms: number): string {
  const seconds = Math.floor(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  if (minutes === 0) return `${seconds}s`;
  return minutes < 60 ? `${minutes}m ${seconds % 60}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

/** An unknown cost is never shown as zero. */
export function shortCost(usage: Usage): string {
  if (usage.costUsd !== null) return dollars(usage.costUsd).replace("under ", "<");
  const { knownCostUsd = 0 } = usage;
  return knownCostUsd >= 0.0001 ? `${dollars(knownCostUsd)}+?` : isUsed(usage) ? "$?" : "";
}

export const shortTokens = (usage: Usage): string => tokenCell(totalTokens(usage), usage, shortNumber);
