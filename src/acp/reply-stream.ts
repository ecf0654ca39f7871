/**
 * One agent's streamed text. The protocol cannot take text back, so after a retry what repeats the voided text is not
 * sent again, and a reply that differs from it begins a new message.
 */
export class ReplyStream {
  /** What the editor has of this reply. */
  #sent = "";
  /** Set while the text since a retry has only repeated the start of `#sent`. */
  #repeated: string | undefined;

  constructor(private readonly send: (text: string, isNewMessage: boolean) => void) {}

  write(text: string): void {
    if (this.#repeated === undefined) this.#append(text);
    else if (this.#sent.startsWith(text, this.#repeated.length)) this.#repeated += text;
    else this.#continueAs(this.#repeated + text);
  }

  retry(): void {
    if (this.#sent) this.#repeated = "";
  }

  /** `whole` is the stored reply. It may differ from the streamed text, which then stands. */
  end(whole = ""): void {
    if (whole && (this.#repeated !== undefined || whole.startsWith(this.#sent))) this.#continueAs(whole);
    [this.#sent, this.#repeated] = ["", undefined];
  }

  #continueAs(text: string): void {
    this.#repeated = undefined;
    if (!text.startsWith(this.#sent)) {
      this.send("\n\n[That reply broke off. It starts again.]", false);
      this.#sent = "";
    }
    this.#append(text.slice(this.#sent.length));
  }

  #append(text: string): void {
    if (text) this.send(text, this.#sent === "");
    this.#sent += text;
  }
}
