import { isWarningLine, markClaimedProof } from "../../contract/describe-proof.ts";
import type { Entry } from "../../contract/entries.ts";
import { agentBadge } from "../badge.ts";
import type { RenderContext } from "../render-context.ts";
import { fit, safe, safeLine, wrap } from "../text.ts";
import { type Block, cached } from "./block.ts";
import { renderMarkdown } from "./markdown.ts";

const INDENT = "    ";

/**
 * A child's report, as its parent read it. The proof, and the remark on why the child ended early or was not merged,
 * show even when folded.
 */
export function reportBlock(
  renderContext: RenderContext,
  { title, state, isBlocked, remark, proof, text: answerText }: Extract<Entry, { kind: "report" }>,
): Block {
  const { theme } = renderContext;
  const text = markClaimedProof(answerText);
  const renderer = (answer: (width: number) => string[]) =>
    cached(renderContext, (width) => {
      const inner = width - INDENT.length;
      const remarks = remark ? wrap(theme.paint("warning", safe(remark)), inner) : [];
      const proofLines = (proof?.split("\n") ?? []).flatMap((line) =>
        wrap(theme.paint(isWarningLine(line) ? "warning" : "success", safe(line)), inner),
      );
      const heading = fit(`${agentBadge(renderContext, { state, isBlocked })} ${theme.bold(safeLine(title))}`, width);
      return [heading, ...[...remarks, ...proofLines, ...(text ? answer(inner) : [])].map((line) => INDENT + line)];
    });
  const folded = renderer((width) => [fit(theme.paint("muted", safeLine(text)), width)]);
  const expanded = renderer((width) => renderMarkdown(theme, text, width));
  const block = { isExpanded: false, render: (width: number) => (block.isExpanded ? expanded : folded)(width) };
  return block;
}
