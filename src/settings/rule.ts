// Permission rules in the one form that Covey uses, whichever file and syntax they came from.

import type { Rule } from "../base/permission-rule.ts";
import { oneLine } from "../base/text.ts";

export type { Rule };

/** An entry in Claude Code's settings that Covey cannot honour. */
export interface SkippedRule {
  decision: Rule["decision"];
  text: string;
  source: string;
  why: string;
}

/** The rule as the user wrote it, and the file that holds it. */
export function citeRule({ command, tool, path, host, decision, source, claudeText }: Rule): string {
  const text = claudeText ? oneLine(claudeText, 300) : JSON.stringify({ command, tool, path, host, decision });
  return source ? `${text} in ${source}` : text;
}

/** Whether a command pattern holds more than one command's words: an operator, a substitution or an assignment. */
export const hasShellSyntax = (pattern: string): boolean =>
  /^\w+=|[|;&<>()\n`]/.test(pattern.replace(/\\.|'[^']*(?:'|$)|"(?:\\.|[^"\\])*(?:"|$)/gs, "_"));
