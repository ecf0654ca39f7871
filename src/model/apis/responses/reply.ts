import { dig, isObject, type JsonObject, objectOr, objectsIn, parseJson } from "../../../base/json.ts";
import type { ToolSpec } from "../../messages.ts";
import type { ReplyBuilder, TextBlock } from "../../request/reply-builder.ts";
import { argumentsText, type ReplyReader, textField } from "../api.ts";
import { responsesTokens } from "../usage.ts";

/** A message or a piece of reasoning that is being written. Reasoning has a block for each paragraph of its summary. */
interface OpenItem {
  id: unknown;
  index: unknown;
  blocks: [TextBlock, ...TextBlock[]];
  /** What must be sent back with the item. */
  meta: JsonObject;
}

/** Reads one reply of the Responses API. */
export class ResponsesReader implements ReplyReader {
  readonly #items: OpenItem[] = [];
  /** Each call's streamed arguments, by its index or else its id. Some servers leave them out of the finished item. */
  readonly #arguments = new Map<unknown, string>();
  #hasCalls = false;
  #hasRefused = false;

  constructor(
    private readonly reply: ReplyBuilder,
    private readonly tools: readonly ToolSpec[],
  ) {}

  read(event: JsonObject): void {
    switch (event.type) {
      case "response.output_text.delta":
      case "response.refusal.delta":
        this.#hasRefused ||= event.type === "response.refusal.delta";
        this.reply.write(this.#itemFor("text", event.item_id, event.output_index).blocks[0], textField(event.delta));
        break;
      case "response.refusal.done":
        this.#hasRefused = true;
        break;
      case "response.reasoning_summary_text.delta":
        this.#writeSummary(event);
        break;
      case "response.function_call_arguments.delta":
      case "response.function_call_arguments.done": {
        const key = event.output_index ?? event.item_id;
        const streamed = (this.#arguments.get(key) ?? "") + argumentsText(event.delta);
        this.#arguments.set(key, argumentsText(event.arguments) || streamed);
        break;
      }
      case "response.output_item.added":
      case "response.output_item.done":
        this.#readItem(objectOr(event.item), event.output_index, event.type === "response.output_item.done");
        break;
      case "response.completed":
      case "response.incomplete":
        this.#finish(objectOr(event.response), event.type === "response.completed");
        break;
      case undefined:
        if (event.choices) throw new Error('it speaks the Chat API, so set its "api" to "openai-chat"');
    }
  }

  /** Some gateways change an item's id from event to event, and some send no index. */
  #itemFor(type: TextBlock["type"], id: unknown, index: unknown, isNew = false): OpenItem {
    const isSame = (item: OpenItem) => item.id === id || (index !== undefined && item.index === index);
    let item = isNew ? undefined : this.#items.findLast((item) => item.blocks[0].type === type && isSame(item));
    if (!item) {
      const meta = { itemId: id };
      item = { id, index, meta, blocks: [this.reply.open(type, { openai: meta })] };
      this.#items.push(item);
    }
    return item;
  }

  #writeSummary({ item_id: id, output_index: index, summary_index: paragraph, delta }: JsonObject): void {
    const { blocks, meta } = this.#itemFor("reasoning", id, index);
    let block = blocks[Number(paragraph ?? 0)];
    if (!block) {
      block = this.reply.open("reasoning", { openai: meta });
      blocks.push(block);
    }
    this.reply.write(block, textField(delta));
  }

  #readItem(item: JsonObject, index: unknown, isDone: boolean): void {
    this.reply.meter.hasBegun = true;
    if (item.type === "function_call" && isDone) this.#addCalls(item, index);
    if (item.type !== "message" && item.type !== "reasoning") return;
    const { blocks, meta } = this.#itemFor(item.type === "message" ? "text" : "reasoning", item.id, index, !isDone);
    meta.itemId = item.id;
    if (item.phase) meta.phase = item.phase;
    if (item.encrypted_content) meta.reasoningEncryptedContent = item.encrypted_content;
    // Some servers send a message whole, with no deltas.
    if (isDone && item.type === "message" && !blocks[0].text)
      for (const { text, refusal } of objectsIn(item.content)) this.reply.write(blocks[0], textField(text ?? refusal));
  }

  #addCalls({ id, call_id, name, arguments: given, namespace, async }: JsonObject, index: unknown): void {
    this.#hasCalls = true;
    const meta = { openai: { itemId: id, namespace: namespace ?? undefined, async: async ?? undefined } };
    const input = argumentsText(given) || (this.#arguments.get(index ?? id) ?? "");
    const call = { id: textField(call_id), name: textField(name), input, meta };
    const wrapped = call.name === "parallel" ? this.#callsWrappedIn(call.input) : [];
    for (const [at, inner] of wrapped.entries()) this.reply.addCall({ id: `${call.id}_${at}`, ...inner, meta });
    if (wrapped.length === 0) this.reply.addCall(call);
  }

  /** GPT models sometimes call their internal tool `parallel`, with the real calls as its arguments. */
  #callsWrappedIn(input: string): { name: string; input: string }[] {
    const isTool = (name: string) => this.tools.some((tool) => tool.name === name);
    const uses = objectsIn(dig(parseJson(input), "tool_uses"));
    const calls = uses.flatMap(({ recipient_name: recipient, parameters }) => {
      const [, name = ""] = /^functions\.(.+)/.exec(String(recipient)) ?? [];
      return isTool(name) && isObject(parameters) ? { name, input: JSON.stringify(parameters) } : [];
    });
    return calls.length === uses.length && !isTool("parallel") ? calls : [];
  }

  /** Some servers give their calls, or their whole reply, only in the last event. */
  #readUnstreamed(output: JsonObject[]): void {
    if (this.#hasCalls) return;
    const hasStreamed = this.#items.length > 0;
    for (const [index, item] of output.entries())
      if (!hasStreamed || item.type === "function_call") this.#readItem(item, index, true);
  }

  #finish({ output, usage, incomplete_details: details }: JsonObject, isComplete: boolean): void {
    this.#readUnstreamed(objectsIn(output));
    this.reply.meter.tokens = responsesTokens(usage);
    const usual = this.#hasRefused && !this.#hasCalls ? "refusal" : "stop";
    this.reply.finishReason = textField(dig(details, "reason")) || (isComplete ? usual : "length");
  }
}
