/** Splits Markdown into lines, except that a fenced code block stays one piece. */
export function linesAndFences(text: string): { text: string; isFenced: boolean }[] {
  const pieces: { text: string; isFenced: boolean }[] = [];
  let fence: string | undefined;
  for (const line of text.split("\n")) {
    const last = pieces.at(-1);
    if (fence && last) {
      last.text += `\n${line}`;
      const marks = /^[\s>]*(`+|~+)\s*$/.exec(line)?.[1];
      if (marks?.startsWith(fence)) fence = undefined;
    } else {
      fence = /^[\s>]*(?:(?:[-*+]|\d+[.)]) +)?(`{3,}(?!`)(?!.*`)|~{3,})/.exec(line)?.[1];
      pieces.push({ text: line, isFenced: fence !== undefined });
    }
  }
  return pieces;
}

export const isListItem = (line: string): boolean => /^\s*([-*+]|\d+[.)])\s/.test(line);

/** Takes out the HTML comments that begin a line. One in a code block, inside a sentence or without an end stays. */
export function withoutBlockComments(text: string): string {
  if (!text.includes("<!--")) return text;
  let kept = "";
  let open: string | undefined;
  for (const piece of linesAndFences(text)) {
    if (open === undefined && (piece.isFenced || !/^ {0,3}<!--/.test(piece.text))) {
      kept += `${piece.text}\n`;
      continue;
    }
    open = `${open ?? ""}${piece.text}\n`;
    if (!piece.text.includes("-->")) continue;
    const rest = open.slice(open.indexOf("-->") + "-->".length);
    if (rest.trim()) kept += rest.trimStart();
    open = undefined;
  }
  return `${kept}${open ?? ""}`.trim();
}

/** The fence is longer than any run of backticks in the text. */
export function fenced(text: string, language = ""): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${language}\n${text}\n${fence}`;
}
