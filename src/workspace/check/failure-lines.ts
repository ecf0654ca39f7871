// Compares two failed runs whose output names no test, as that of a compiler, a linter or a plain script does.

const MAX_LINES = 10_000;

const FAILURE = /fail|error|assert|exception|panic|fatal|\bnot ok\b|[✗✖✘×❌]|^\S+\.\w+[:(]\d+/i;
/** A line's number in a file, as compilers and linters give it. */
const POSITION = /\.\w+[:(]\d+|^\d+:\d+ error/;
/** What a program that only started the failing one adds, and the frames of a stack. */
const BY_PRODUCT = /^(npm (error|ERR!)|g?make(\[\d+\])?: |ELIFECYCLE|error Command failed|error: script |at )/;
const PROGRESS =
  /^\W*(ok|pass(ed)?|skip(ped)?|(check|compil|build|runn|test|lint|link)ing)\b|\b(ok|passed)\W*$|^[✓✔√]|^([>$+]|g?cc|[cg]\+\+|clang\S*|\[ ?\d+%\]) /i;
const WARNING = /\bwarning\b/i;
/** Not a time, a duration, a position or an id that happens to stand before such a word. */
const FAILURE_COUNT =
  /(?<!\d[:.,/-]|#|\b(?:line|pid|port|code|status) )\b(\d+) (?!(?:[mnu]?s|sec\w*) )(?:\w+ )?(?:fail|error|problem)|\b(?:fail(?:ed|ures?|ing)?|errors|problems)[:=] ?(\d+)\b(?![:.]\d)/gi;
const DATE = /\b\d{4}-\d\d-\d\dT\d\d|\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? (?:\d+ )?[A-Z][a-z]{2}\b|(?<=\d )[AP]M\b/g;
const DURATION = /\b(?:\d+(?:h|m|min) ?)*\d+(?:\.\d+)? ?(?:[mnuµ]?s|sec(?:ond)?s?)\b/g;
/** What differs between two runs with the same failure: temporary paths, ids and numbers. */
const VARYING = /\S*\/(?:tmp|T)\/\S+|\b(?=[a-f]*\d)[\da-f]{7,}\b|\b0x[\da-f]+|(?<![a-z_\d])\d+(?:[.,]\d+)*/gi;

/** By each line's text without what varies: one such line, and how many failures those lines stand for. */
export type FailureLines = Map<string, { example: string; count: number }>;

export class FailureLineReader {
  readonly #marked: FailureLines = new Map();
  readonly #others: FailureLines = new Map();
  #hasPositions = false;

  read(text: string): void {
    const line = text.trim().replace(/\s+/g, " ");
    if (!line || BY_PRODUCT.test(line)) return;
    if (PROGRESS.test(line) && !/fail|\bnot ok\b|\berror:/i.test(line)) return;
    const isMarked = FAILURE.test(line) && !(WARNING.test(line) && !/error/i.test(line));
    this.#hasPositions ||= isMarked && POSITION.test(line);
    const lines = isMarked ? this.#marked : this.#others;
    const counts = [...line.matchAll(FAILURE_COUNT)].map(([, before, after]) => Number(before ?? after));
    const key = line.replace(DATE, "#").replace(DURATION, "#").replace(VARYING, "#").replace(/s\b/g, "");
    const entry = lines.get(key) ?? { example: line, count: 0 };
    entry.count += counts.length > 0 ? counts.reduce((sum, count) => sum + count) : 1;
    if (lines.size < MAX_LINES) lines.set(key, entry);
  }

  /** A compiler marks its errors, and the rest is context. From another program any line may be a failure. */
  end(): FailureLines {
    return this.#hasPositions ? this.#marked : new Map([...this.#marked, ...this.#others]);
  }
}

export const linesBeyond = (lines: FailureLines, known: FailureLines): string[] =>
  [...lines].flatMap(([key, { example, count }]) => (count > (known.get(key)?.count ?? 0) ? example : []));

export const countOf = (lines: FailureLines): number => [...lines.values()].reduce((sum, { count }) => sum + count, 0);
