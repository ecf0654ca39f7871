import { dig, type JsonObject, objectOr, parseJson } from "../../../base/json.ts";
import type { NewCall } from "../../request/reply-builder.ts";
import { argumentsText, textField } from "../api.ts";

interface Piece {
  index: number | undefined;
  id: string;
  name: string;
  input: string;
  signature?: unknown;
}

const beginsJson = (text: string) => /^\s*[[{]/.test(text);

const isWholeJson = (text: string) => /[\]}]$/.test(text.trimEnd()) && parseJson(text) !== undefined;

/**
 * Puts the tool calls of a Chat reply together from their pieces. Compatible servers leave out ids and indexes, give
 * every call the same one, or repeat the name in every piece.
 */
export class StreamedCalls {
  readonly #calls: Piece[] = [];

  get hasBegun(): boolean {
    return this.#calls.length > 0;
  }

  add({ index, id, function: called, extra_content: extra }: JsonObject): void {
    const { name, arguments: input } = objectOr(called);
    const piece = {
      index: typeof index === "number" ? index : undefined,
      id: textField(id).trim(),
      name: textField(name).trim(),
      input: argumentsText(input),
      signature: extra && dig(extra, "google", "thought_signature"),
    };
    const call = this.#likeliestFor(piece);
    if (!call || beginsAnother(piece, call)) {
      this.#calls.push(piece);
      return;
    }
    call.id ||= piece.id;
    call.name ||= piece.name;
    call.input += piece.input;
    call.signature ||= piece.signature;
  }

  /** The calls, in the order of their indexes if all have one. */
  finish(): NewCall[] {
    if (this.#calls.some(({ name, input }) => !name && input)) throw new Error("a tool call has no name");
    const calls = this.#calls.filter(({ name }) => name);
    if (calls.every(({ index }) => index !== undefined)) calls.sort((a, b) => Number(a.index) - Number(b.index));
    return calls.map(({ id, name, input, signature }) =>
      signature ? { id, name, input, meta: { google: { thoughtSignature: signature } } } : { id, name, input },
    );
  }

  #likeliestFor({ index, id, name }: Piece): Piece | undefined {
    const hasIndex = (call: Piece) => index === undefined || call.index === index;
    const hasId = (call: Piece) => id !== "" && call.id === id;
    return (
      this.#calls.findLast((call) => hasId(call) && hasIndex(call)) ??
      this.#calls.findLast(hasIndex) ??
      (name ? undefined : this.#calls.findLast(hasId))
    );
  }
}

/** Whether the piece starts a new call, although it might belong to `call`. Only a piece with a name can. */
function beginsAnother(piece: Piece, call: Piece): boolean {
  if (!piece.name || !call.name) return false;
  if (piece.name !== call.name) return true;
  const hasOtherId = piece.id !== "" && call.id !== "" && piece.id !== call.id;
  if (piece.index === undefined && (hasOtherId || !piece.id)) return true;
  if (hasOtherId) return beginsJson(piece.input) || isWholeJson(call.input);
  return beginsJson(piece.input) && isWholeJson(call.input);
}
