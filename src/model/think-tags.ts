// Reasoning that a model wrote into its text between tags, because its server did not separate the two.
import { spansOutsideCode } from "./markup.ts";

const NAMES = "think|thinking|thought|reasoning";
/** Only where a line or a sentence begins, so that a sentence about the tag stays whole. */
const OPENING = `(?:<(?:${NAMES})>|\\[THINK\\])(?<=(?:^|[.!?>]) {0,4}[<[]\\w+[>\\]])`;
/** Some chat templates write the opening tag themselves, so that the reply has only the closing one. */
const LONE_CLOSING = "</think>(?:(?<=(?:^|\\S)</think>)|$)";
const TAG = new RegExp(`${OPENING}|${LONE_CLOSING}`, "im");
const LEADING = new RegExp(`^\\s*(${OPENING})`, "im");

const closingOf = (opening: string) => (opening.startsWith("</") ? "" : `${opening[0]}/${opening.slice(1)}`);

export function splitReasoning(whole: string): { reasoning: string; text: string } {
  const reasoning: string[] = [];
  let [text, at] = ["", 0];
  for (const { start, end, opening, inner, isClosed } of spansOutsideCode(whole, TAG, ([tag]) => closingOf(tag))) {
    const before = whole.slice(at, start);
    // An open tag further on is more likely a mention than reasoning that was cut off.
    if (!isClosed && (text + before).trim()) break;
    const endsReasoning = opening.startsWith("</") && at === 0;
    reasoning.push(endsReasoning ? before : inner);
    if (!endsReasoning) text += before;
    at = end;
  }
  if (at === 0) return { reasoning: "", text: whole };
  return { reasoning: reasoning.join("\n").trim(), text: (text + whole.slice(at)).trimStart() };
}

/** Where reasoning or a tagged call may begin. */
const SUSPECT = new RegExp(`</?(?:${NAMES})>|<(?:[|｜]|tool|function|invoke|minimax)|\\[(?:THINK|TOOL_)`, "i");
/** What may become that with the next piece. */
const UNFINISHED = /[<[][\w/]{0,10}$/;

/** Passes a reply's text on as it streams, without reasoning or tagged calls. What is in doubt waits for the end. */
export class LiveText {
  #held = "";
  #shown = "";
  #awaitedClosing = "";
  #hasReasoned = false;
  #isInDoubt = false;

  constructor(private readonly show: (text: string) => void) {}

  write(piece: string): void {
    if (this.#isInDoubt) return;
    this.#held += piece;
    if (!this.#shown && !this.#skipReasoning()) return;
    const suspect = this.#held.search(SUSPECT);
    this.#isInDoubt = suspect >= 0;
    const safe = this.#held.slice(0, this.#isInDoubt ? suspect : UNFINISHED.exec(this.#held)?.index);
    if (!(this.#shown || safe.trim())) return;
    this.#held = this.#held.slice(safe.length);
    this.#pass(safe);
  }

  /** Takes the reply's final text. */
  end(text: string): void {
    if (text.startsWith(this.#shown)) this.#pass(text.slice(this.#shown.length));
  }

  /** Discards reasoning at the start of the reply. Returns whether it is over. */
  #skipReasoning(): boolean {
    for (;;) {
      if (this.#awaitedClosing) {
        const at = this.#held.indexOf(this.#awaitedClosing);
        const { length } = this.#awaitedClosing;
        this.#held = this.#held.slice(at < 0 ? -length : at + length);
        if (at < 0) return false;
        [this.#awaitedClosing, this.#hasReasoned] = ["", true];
      }
      if (this.#hasReasoned) this.#held = this.#held.trimStart();
      const leading = LEADING.exec(this.#held);
      if (leading?.index !== 0) return true;
      this.#awaitedClosing = closingOf(leading[1] ?? "");
    }
  }

  #pass(text: string): void {
    this.#shown += text;
    if (text) this.show(text);
  }
}
