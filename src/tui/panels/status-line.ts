import { visibleWidth } from "@earendil-works/pi-tui";
import { knownCost, totalTokens } from "../../base/usage.ts";
import type { PermissionMode } from "../../contract/enums.ts";
import type { Totals } from "../../contract/session-state.ts";
import type { RenderContext } from "../render-context.ts";
import { alignLeftRight, fit, safeLine, shortCost, shortNumber, shortTokens } from "../text.ts";
import type { Tone } from "../theme.ts";

const MODE_TONES: Record<PermissionMode, Tone> = { plan: "accent", ask: "muted", edits: "success", auto: "warning" };
const NEARLY_FULL = 0.75;

export function statusLine(
  { theme }: RenderContext,
  totals: Totals,
  contextWindow: number | null,
  width: number,
): string {
  const { model, mode, contextTokens, usage, limits } = totals;
  const paintUsage = (text: string, used: number, limit: number | null) =>
    theme.paint(limit !== null && used >= NEARLY_FULL * limit ? "warning" : "muted", text);
  const ofLimit = (limit: number | null, show: (limit: number) => string) => (limit === null ? "" : `/${show(limit)}`);
  const dot = theme.paint("dim", " · ");

  const tokens = totalTokens(usage);
  const cost = `${shortCost(usage) || "$0"}${ofLimit(limits.costUsd, (limit) => `$${limit}`)}`;
  const spent = [
    paintUsage(`${shortTokens(usage)}${ofLimit(limits.tokens, shortNumber)} tokens`, tokens, limits.tokens),
    paintUsage(cost, knownCost(usage), limits.costUsd),
  ].join(dot);

  const share = contextWindow ? `${Math.round((100 * contextTokens) / contextWindow)}%` : shortNumber(contextTokens);
  const rest = [
    "",
    theme.paint(MODE_TONES[mode], mode),
    paintUsage(`context ${share}`, contextTokens, contextWindow),
  ].join(dot);
  // The model's name is shortened first, because the permission mode must always be visible.
  const room = width - visibleWidth(spent) - visibleWidth(rest) - 2;
  const name = fit(safeLine(model.length > room ? model.slice(model.lastIndexOf("/") + 1) : model), room);
  return alignLeftRight(theme.paint("muted", name) + rest, spent, width);
}
