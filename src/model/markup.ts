// Finds tags in a model's Markdown. A tag in a code block or between backticks is an example, and is passed over.

export interface Span {
  start: number;
  end: number;
  opening: string;
  inner: string;
  /** If not, it runs to the end of the text. */
  isClosed: boolean;
}

const CODE = /(?<code>^ *```.*\n[\s\S]*?(?:^ *```|(?![\s\S]))|`[^`\n]+`)/;

/** From each match of `opening` to its closing tag. `closingOf` gives "" for a tag that stands alone. */
export function spansOutsideCode(
  text: string,
  opening: RegExp,
  closingOf: (match: RegExpExecArray) => string | undefined,
): Span[] {
  if (!opening.test(text)) return [];
  const pattern = new RegExp(`${CODE.source}|${opening.source}`, "gim");
  const spans: Span[] = [];
  for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
    if (match.groups?.code) continue;
    const closing = closingOf(match);
    const from = pattern.lastIndex;
    const to = closing === undefined ? -1 : text.indexOf(closing, from);
    const isClosed = to >= 0;
    const end = isClosed ? to + (closing?.length ?? 0) : text.length;
    spans.push({ start: match.index, end, opening: match[0], inner: text.slice(from, isClosed ? to : end), isClosed });
    pattern.lastIndex = end;
  }
  return spans;
}
