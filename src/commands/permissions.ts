import { PERMISSION_MODES, type PermissionMode } from "../contract/enums.ts";
import { MODE_DESCRIPTIONS } from "../contract/mode-descriptions.ts";
import type { Rule } from "../settings/rule.ts";
import type { Command, CommandContext } from "./command.ts";

const DECISIONS = ["deny", "ask", "allow"];
const MAX_COLUMN_WIDTH = 40;

const subjectOf = ({ claudeText, command, tool, path, host }: Rule) =>
  claudeText ?? command ?? [tool, path, host].filter(Boolean).join(" ");

/** Also stores the mode from which plan mode is entered, to which an approved plan returns. */
export function switchMode({ authority, lease }: Pick<CommandContext, "authority" | "lease">, mode: PermissionMode) {
  const modeBeforePlan = mode === "plan" ? authority.mode : undefined;
  lease.remember({ mode, ...(modeBeforePlan !== "plan" && { modeBeforePlan }) });
  authority.mode = mode;
  authority.onChange?.();
}

export const permissions: Command = (argument, { authority, lease, settings, loaded }) => {
  if (argument) {
    const mode = PERMISSION_MODES.find((candidate) => candidate === argument.toLowerCase());
    if (!mode) throw new Error(`"${argument}" is not a mode. Use one of ${PERMISSION_MODES.join(", ")}.`);
    switchMode({ authority, lease }, mode);
  }
  const summary = `The mode is ${authority.mode}: ${MODE_DESCRIPTIONS[authority.mode]}.`;
  if (argument) return summary;
  const inForce = [
    ...DECISIONS.flatMap((decision) => settings.permissions.rules.filter((rule) => rule.decision === decision)).map(
      (rule) => [rule.decision, subjectOf(rule), rule.source ?? ""],
    ),
    ...loaded.disabledTools.map(({ tool, source }) => ["disabled", tool, source]),
  ];
  const skipped = loaded.skippedRules.map(({ decision, text, source, why }) => [decision, text, `${source}: ${why}`]);
  return [
    `${summary}\nChange it with /permissions ${PERMISSION_MODES.join("|")}.`,
    inForce.length > 0 ? ruleTable([["Rule", "For", "From"], ...inForce]) : "The settings hold no rules.",
    ...(skipped.length > 0 ? [`Not honoured:\n${ruleTable(skipped)}`] : []),
    ...loaded.untrusted.map(
      ({ source, ignored }) => `Ignored until the project is trusted: ${ignored.join(", ")}, in ${source}.`,
    ),
  ].join("\n\n");
};

/**
 * Duplicate lines are merged, since one Claude Code entry can become several rules. A long rule does not widen its
 * column.
 */
function ruleTable(rows: string[][]): string {
  const cells = rows.map((row) => row.map((cell) => cell.replace(/\s*\n\s*/g, " ")));
  const widthOf = (column: number) =>
    cells.reduce(
      (widest, { [column]: cell = "" }) => (cell.length > MAX_COLUMN_WIDTH ? widest : Math.max(widest, cell.length)),
      0,
    );
  const widths = [widthOf(0), widthOf(1)];
  const lines = cells.map((row) => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("  "));
  return [...new Set(lines)].join("\n");
}
