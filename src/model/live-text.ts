import { THINK_CLOSINGS } from "./think-tags.ts";

/** Where reasoning or a call in the text may begin. */
const SUSPECT =
  /<\/?(?:seed:)?th(?:ink|ought)|<(?:[|｜]|tool|function|invoke|minimax)|\[(?:THINK|TOOL_)|◁think|\{\s?"name"/i;
/** What may become that with the next piece. */
const UNFINISHED = /[<[◁{][\w/:" ]{0,10}$/;

/** Passes a reply's text on as it streams, without reasoning or calls. What is in doubt waits for the end. */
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
    if (!this.#shown && !(piece.trim() && this.#skipReasoning())) return;
    const suspect = this.#held.search(SUSPECT);
    this.#isInDoubt = suspect >= 0;
    const safe = this.#held.slice(0, this.#isInDoubt ? suspect : UNFINISHED.exec(this.#held)?.index);
    if (!(this.#shown || safe.trim())) return;
    this.#held = this.#held.slice(safe.length);
    this.#pass(safe);
  }

  /** Takes the reply's final text. Reasoning without an opening tag has been shown by then, and the text follows it. */
  end(text: string): void {
    if (text.startsWith(this.#shown)) this.#pass(text.slice(this.#shown.length));
    else if (!this.#shown.trimStart().startsWith(text)) this.#pass(`\n\n${text}`);
  }

  /** Discards reasoning at the start of the reply. Returns whether what is held now cannot be more of it. */
  #skipReasoning(): boolean {
    for (;;) {
      if (this.#awaitedClosing) {
        const at = this.#held.indexOf(this.#awaitedClosing);
        const { length } = this.#awaitedClosing;
        this.#held = this.#held.slice(at < 0 ? -length : at + length);
        if (at < 0) return false;
        [this.#awaitedClosing, this.#hasReasoned] = ["", true];
      }
      const start = this.#held.trimStart();
      if (this.#hasReasoned) this.#held = start;
      const tags = [...THINK_CLOSINGS];
      const [, closing] = tags.find(([opening]) => start.startsWith(opening)) ?? [];
      if (!closing) return !tags.some(([opening]) => opening.startsWith(start));
      this.#awaitedClosing = closing;
    }
  }

  #pass(text: string): void {
    this.#shown += text;
    if (text) this.show(text);
  }
}
