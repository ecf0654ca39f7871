import { isDeepStrictEqual } from "node:util";
import { Client, isSpecType, type JSONRPCResponse } from "@modelcontextprotocol/client";
import { dig, isObject, type JsonObject, objectsIn, parseJson } from "../../base/json.ts";

/** Far beyond any real schema, and far below what overflows the stack of code that walks one. */
const MAX_SCHEMA_DEPTH = 100;

/**
 * The SDK rejects a whole listing for one odd tool, and a whole result for one odd part. Under the newest revision it
 * does so whatever result schema it is given, so this client puts both in order before the SDK checks them.
 */
export class TolerantClient extends Client {
  protected override _onresponse(response: JSONRPCResponse): void {
    const isConnected = this.getServerCapabilities() !== undefined;
    const isResult = isConnected && "result" in response;
    super._onresponse(isResult ? { ...response, result: normalize(response.result) } : response);
  }
}

/** A response does not name its method, but once connected Covey only lists tools, calls them and subscribes. */
function normalize(result: JsonObject): JsonObject {
  if ((result.resultType ?? "complete") !== "complete") return result;
  if ("content" in result || "structuredContent" in result) return normalizeCallResult(result);
  return "tools" in result ? normalizeListing(result) : result;
}

function normalizeListing({ tools, nextCursor }: JsonObject): JsonObject {
  return {
    resultType: "complete",
    ttlMs: 0,
    cacheScope: "private",
    tools: objectsIn(tools).flatMap(normalizeTool),
    nextCursor: nextCursor ?? undefined,
  };
}

/** Leaves out the output schema, or the SDK would withhold every result that does not match it. */
function normalizeTool({ name, description, inputSchema, annotations }: JsonObject): JsonObject[] {
  if (typeof name !== "string" || !name) return [];
  const tool = {
    name,
    description: typeof description === "string" ? description : "",
    inputSchema: normalizeInputSchema(inputSchema),
    annotations: { readOnlyHint: dig(annotations, "readOnlyHint") === true },
  };
  return [tool];
}

/** A call's arguments are always an object, whatever the schema says. The server checks them itself. */
function normalizeInputSchema(schema: unknown): JsonObject {
  if (!isObject(schema) || isDeeperThan(MAX_SCHEMA_DEPTH, schema)) return { type: "object" };
  const { $schema: _, properties, required, ...rest } = schema;
  return {
    ...rest,
    type: "object",
    ...(isObject(properties) && { properties }),
    ...(Array.isArray(required) && { required: required.filter((name) => typeof name === "string") }),
  };
}

const isDeeperThan = (depth: number, value: unknown): boolean =>
  typeof value === "object" &&
  value !== null &&
  (depth === 0 || Object.values(value).some((part) => isDeeperThan(depth - 1, part)));

/** Structured content becomes one more text block, and so does a block that is not well-formed. */
function normalizeCallResult({ content, structuredContent, isError }: JsonObject): JsonObject {
  const blocks: unknown[] = [content ?? []].flat();
  const isNew = structuredContent !== undefined && structuredContent !== null && !isCopiedIn(blocks, structuredContent);
  return {
    resultType: "complete",
    content: [
      ...blocks.map((block) => (isSpecType.ContentBlock(block) ? block : textBlock(dig(block, "text") ?? block))),
      ...(isNew ? [textBlock(structuredContent)] : []),
    ],
    isError: Boolean(isError),
  };
}

const textBlock = (value: unknown) => ({
  type: "text",
  text: typeof value === "string" ? value : JSON.stringify(value),
});

function isCopiedIn(blocks: unknown[], structured: unknown): boolean {
  const texts = blocks.map((block) => dig(block, "text")).filter((text) => typeof text === "string");
  const parsed = texts.map(parseJson);
  // The data may be one block, a list with a block for each item, or the blocks themselves.
  const copies = [...texts, ...parsed, ...(blocks.length > 0 ? [texts, parsed, blocks] : [])];
  // Earlier revisions allow only an object, so servers wrap any other value, as in { "result": value }.
  const values = isObject(structured) ? Object.values(structured) : [];
  const forms = values.length === 1 ? [structured, ...values] : [structured];
  return forms.some((form) => copies.some((copy) => isDeepStrictEqual(form, copy)));
}
