import type { Entry } from "../../contract/entries.ts";
import { agentBadge } from "../badge.ts";
import type { RenderContext } from "../render-context.ts";
import { fit, safe, safeLine, wrap } from "../text.ts";
import { type Block, cached } from "./block.ts";
import { renderMarkdown } from "./markdown.ts";

const INDENT = "    ";

/**
 * A child's report, as its parent read it. The remark on why the child ended early or was not merged shows even when
 * folded.
 */
export function reportBlock(
  renderContext: RenderContext,
  { title, state, isBlocked, remark, text }: Extract<Entry, { kind: "report" }>,
): Block {
  const { theme } = renderContext;
  const renderer = (answer: (width: number) => string[]) =>
    cached(renderContext, (width) => {
      const inner = width - INDENT.length;
      const remarks = remark ? wrap(theme.paint("warning", safe(remark)), inner) : [];
      const heading = fit(`${agentBadge(renderContext, { state, isBlocked })} ${theme.bold(safeLine(title))}`, width);
      return [heading, ...[...remarks, ...(text ? answer(inner) : [])].map((line) => INDENT + line)];
    });
  const folded = renderer((width) => [fit(theme.paint("muted", safeLine(text)), width)]);
  const expanded = renderer((width) => renderMarkdown(theme, text, width));
  const block = { isExpanded: false, render: (width: number) => (block.isExpanded ? expanded : folded)(width) };
  return block;
}
