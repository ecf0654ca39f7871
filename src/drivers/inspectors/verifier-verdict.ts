// Reads the verdict in a verifier's answer. Models vary its form, but a doubtful answer must never count as acceptance.
import { linesAndFences } from "../../base/markdown.ts";

export type Verdict = "accepted" | "rejected";

/** A verdict is looked for only this far from either end of a line. */
const MAX_LINE_LENGTH = 500;

const LABEL = "(?:(?:my|the|final|overall) )*(?:verdict|decision|result|conclusion|answer|status|recommendation)";
const WORK = "(?:it|this|(?:this|the) (?:change|changes|work|patch|diff))";
const SUBJECT = `(?:(?:so|therefore) )?(?:(?:i|we) (?:therefore |must )?|${WORK} (?:is|are) |${LABEL} (?:is )?)?`;
const clause = (words: string) =>
  new RegExp(`^${SUBJECT}(?:${words})(?: ${WORK})?(?: (?:as|because|since|for)\\b.*)?$`, "i");

const ACCEPTS = clause("accept|accepted|acceptable|approve|approved|lgtm");
const REJECTS = clause(
  `reject|rejected|unacceptable|sen[dt] (?:${WORK} )?back|(?:not|cannot|can't|can not|do not|don't|won't) (?:be )?(?:accept|accepted|acceptable|approve|approved)`,
);
/** In capitals, the word needs no punctuation before the reasons. */
const SHOUTED =
  /^(?:(ACCEPT|APPROVE)|REJECT)(?:E?D)? (?!(?:or|if|once|only|unless|when|after|is|would|will|cannot|can|not|denied|[Rr]eject|REJECT|OR|IF|NOT)\b)/;
const CONDITION = /\b(?:if|once|unless|until|provided|otherwise)\b/i;
const TAKES_BACK = /^(?:but |only )*(?:if|once|provided|no$|false$)\b/i;
const ONLY_A_LABEL = new RegExp(`^${LABEL}:?$`, "i");
const VERDICT_KEY = new RegExp(`^${LABEL}$`, "i");

/** Returns `null` if the answer gives no verdict, or both. */
export function verdictIn(answer: string): Verdict | null {
  const pieces = linesAndFences(answer.trim()).filter(({ text }) => text.trim());
  const whole = verdictInJson(answer);
  if (whole) return whole;
  const [only] = pieces;
  const unfenced = withoutFence(answer);
  if (pieces.length === 1 && only?.isFenced && unfenced !== answer) return verdictIn(unfenced);
  // Code blocks, quotations and added lines may repeat what the diff says.
  const own = pieces.filter(({ text, isFenced }) => !isFenced && !/^\s*[>+]/.test(text));
  const lines = own.map(({ text }) => plain(text)).filter((line) => line && !ONLY_A_LABEL.test(line));
  const found = [
    verdictInLine(lines[0]?.slice(0, MAX_LINE_LENGTH) ?? ""),
    verdictInLine(lines.at(-1)?.slice(-MAX_LINE_LENGTH) ?? ""),
  ];
  const [first, last] = [pieces[0], pieces.at(-1)].map((piece) => verdictInJson(withoutFence(piece?.text ?? "")));
  return soleOf([...found, first, last]);
}

function soleOf(verdicts: readonly (Verdict | null | undefined)[]): Verdict | null {
  const distinct = new Set(verdicts.filter(Boolean));
  return distinct.size === 1 ? ([...distinct][0] ?? null) : null;
}

const withoutFence = (text: string): string => text.replace(/^\s*(?:`{3,}|~{3,}).*$/gm, "");

const plain = (line: string): string =>
  line
    .replace(/<\/?verdict>/gi, " ")
    .replaceAll("’", "'")
    .replace(/[^\p{L}\p{N}.,:;!?'()–—-]+/gu, " ")
    .replace(/^[\s-]+/, "")
    .trim();

function verdictInLine(line: string): Verdict | null {
  const clauses = line
    .split(/[.,:;!()–—]| - /)
    .map((part) => part.trim())
    .filter((part) => part && !ONLY_A_LABEL.test(part));
  const [opening = "", next = ""] = clauses;
  const leading = verdictInClause(opening);
  const verdict = soleOf(clauses.map(verdictInClause));
  if (leading === "rejected") return leading;
  if (leading) return TAKES_BACK.test(next) ? null : verdict;
  return verdict === "accepted" && (CONDITION.test(line) || !verdictInClause(clauses.at(-1) ?? "")) ? null : verdict;
}

function verdictInClause(text: string): Verdict | null {
  if (REJECTS.test(text)) return "rejected";
  if (ACCEPTS.test(text)) return "accepted";
  const shouted = SHOUTED.exec(text);
  return shouted && (shouted[1] ? "accepted" : "rejected");
}

function verdictInJson(text: string): Verdict | null {
  if (!text.trimStart().startsWith("{")) return null;
  try {
    const verdicts = Object.entries(JSON.parse(text) as object).map(([key, value]) => {
      if (typeof value === "boolean" && ACCEPTS.test(key)) return value ? "accepted" : "rejected";
      const isVerdict = typeof value === "string" && (VERDICT_KEY.test(key) || key === "verifier");
      return isVerdict ? verdictInLine(plain(value).slice(0, MAX_LINE_LENGTH)) : null;
    });
    return soleOf(verdicts);
  } catch {
    return null;
  }
}
