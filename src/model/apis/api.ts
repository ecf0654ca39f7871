// What the adapters for the providers' APIs have in common.
import { type JsonObject, replaceLoneSurrogates } from "../../base/json.ts";
import type { Effort } from "../../contract/enums.ts";
import type { Image, Prefix, Quirks } from "../messages.ts";
import type { Provider } from "../providers/providers.ts";
import type { Turn } from "../request/prompt.ts";
import type { ReplyBuilder } from "../request/reply-builder.ts";

export interface ApiCall {
  prefix: Prefix;
  /** Later calls get the same objects for the same turns, so an adapter may keep their JSON. */
  turns: readonly Turn[];
  maxOutputTokens: number;
  effort: Effort | undefined;
  cacheKey: string;
  /** Marks a fork's first request, which differs from its siblings' requests only in the last message. */
  isFork: boolean;
  quirks: Quirks;
}

export interface ApiRequest {
  url: URL;
  headers?: Record<string, string>;
  /** Made with `toJson` or `objectJson`. */
  body: string;
}

/** Takes in the events of one reply. Ignores the kinds of event that it does not know. */
export interface ReplyReader {
  read(event: JsonObject): void;
  /** The stream has ended. */
  end?(): void;
}

/** Speaks one API for one model. */
export interface ApiAdapter {
  /** Whether the model is known to lack the effort, so that no request need be spent on finding out. */
  lacksEffort?(effort: Effort): boolean;
  request(call: ApiCall): ApiRequest;
  reader(reply: ReplyBuilder, call: ApiCall): ReplyReader;
}

export type AdapterFactory = (provider: Provider, modelId: string) => ApiAdapter;

/** `path` follows the provider's base URL. */
export function urlAt({ baseUrl, query }: Provider, path: string): URL {
  const url = new URL(baseUrl + path);
  for (const [name, value] of new URLSearchParams(query)) url.searchParams.set(name, value);
  return url;
}

/** JSON for a request. Providers reject one that holds half a surrogate pair. */
export function toJson(value: unknown): string {
  const json = JSON.stringify(value);
  return json.includes("\\ud") ? replaceLoneSurrogates(json) : json;
}

/** The items as JSON, without the brackets, so that they can be joined with others. */
export const itemsJson = (items: unknown[]): string => toJson(items).slice(1, -1);

/** An object of the `fields`, which must not be empty, and of those `ready` fields that are JSON already. */
export function objectJson(fields: JsonObject, ready: Record<string, string | undefined>): string {
  let json = toJson(fields).slice(0, -1);
  for (const name in ready) if (ready[name]) json += `,"${name}":${ready[name]}`;
  return `${json}}`;
}

export const dataUrlOf = ({ mediaType, base64 }: Image): string => `data:${mediaType};base64,${base64}`;

/**
 * The indexes of the turns to mark as prompt cache breakpoints, besides the system prompt, which sibling agents share:
 * the newest turn, and the last turn of the previous request, which a reply with many tool calls would push past
 * Anthropic's look-back of twenty blocks. A fork also marks the last turn that it shares with its siblings.
 */
export function cacheBreakpoints({ turns, isFork }: ApiCall): number[] {
  const previousEnd = turns.findLastIndex((turn) => turn.role === "assistant") - 1;
  const last = turns.length - 1;
  return isFork ? [previousEnd, last - 1, last] : [previousEnd, last];
}

/** The text in a field of an event. Empty if the field is missing; throws if it holds anything else. */
export function textField(value: unknown): string {
  if (typeof value === "string") return value;
  if (value == null) return "";
  throw new Error(`${JSON.stringify(value)} is not text`);
}

/** A call's arguments as JSON text, whether the server sent text or an object. */
export const argumentsText = (value: unknown): string =>
  typeof value === "string" ? value : value == null ? "" : JSON.stringify(value);
