// Finds tags in a model's Markdown. A tag in code or in a quotation counts as an example, and is skipped.

export interface Span {
  start: number;
  end: number;
  match: RegExpExecArray;
  inner: string;
  /** A span without a closing tag extends to the end of the text. */
  isClosed: boolean;
}

/** Every tag begins with one of these. Without one, the large patterns need not be compiled. */
const FIRST_OF_A_TAG = /[<[{◁]/;
const FENCED_BLOCK = /^ *(?<fence>```|~~~).*\n[\s\S]*?(?:^ *\k<fence>|(?![\s\S]))/;
const QUOTED_OR_INDENTED_LINE = /^(?: {0,3}>| {4}|\t).*/;
const IN_BACKTICKS = /`[^`\n]+`/;

export const anyOf = (...patterns: RegExp[]): string => patterns.map(({ source }) => source).join("|");

/** Stands in for the closing tag of a tag that has none: the span extends to the end of the text. */
export const TO_THE_END = Symbol("to the end");

/**
 * Finds the spans from each match of `opening` to the closing tag that `closingOf` returns for the match. If
 * `closingOf` returns `null`, the match is skipped.
 */
export function spansOutsideCode(
  text: string,
  opening: string,
  closingOf: (match: RegExpExecArray) => string | typeof TO_THE_END | null,
): Span[] {
  if (!FIRST_OF_A_TAG.test(text)) return [];
  const pattern = new RegExp(
    `(?<example>${anyOf(FENCED_BLOCK, QUOTED_OR_INDENTED_LINE, IN_BACKTICKS)})|${opening}`,
    "gim",
  );
  const spans: Span[] = [];
  for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
    const closing = match.groups?.example ? null : closingOf(match);
    if (closing === null) continue;
    const from = pattern.lastIndex;
    const to = closing === TO_THE_END ? -1 : text.indexOf(closing, from);
    const isClosed = to >= 0;
    const end = isClosed ? to + String(closing).length : text.length;
    spans.push({ start: match.index, end, match, inner: text.slice(from, isClosed ? to : end), isClosed });
    pattern.lastIndex = end;
  }
  return spans;
}
