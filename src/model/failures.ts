import type { IncomingHttpHeaders } from "node:http";
import { codeOf, messageOf } from "../base/errors.ts";
import { dig, isObject, objectsIn, parseJson } from "../base/json.ts";
import { duration, head, oneLine } from "../base/text.ts";
import { type Remedies, type Repair, remediesFor } from "./rejections.ts";

export type FailureKind =
  /** The server or the network is in trouble. */
  | "transient"
  | "unreachable"
  /** One of those two has outlasted the retries, at an address that is known to be right. */
  | "outage"
  /** The model wrote something that its own server could not use. It may not do so twice. */
  | "bad reply"
  | "rate limit"
  | "quota"
  | "unauthorized"
  | "overflow"
  | "final";

export class ModelError extends Error implements Remedies {
  /** How long the provider asked us to wait. */
  readonly retryAfterMs: number | undefined;
  readonly repairs: readonly Repair[];
  readonly lastResorts: readonly Repair[];

  constructor(
    message: string,
    readonly kind: FailureKind,
    { retryAfterMs, repairs = [], lastResorts = [] }: Partial<Remedies> & { retryAfterMs?: number } = {},
  ) {
    super(message);
    this.retryAfterMs = retryAfterMs;
    this.repairs = repairs;
    this.lastResorts = lastResorts;
  }
}

/** An error response, or an error event inside a stream, which has no status of its own. */
export interface Refusal {
  status?: number;
  headers?: IncomingHttpHeaders;
  /** Parsed JSON, or text. */
  body: unknown;
}

const SPENT_QUOTA =
  /insufficient_quota|credit_balance_exhausted|spend_limit_(reached|exceeded)|credit balance is too low|API usage limits|"quotaId":"[^"]*PerDay/;
/** How llama.cpp, Ollama and Groq say that they could not read the model's tool call. */
const BAD_REPLY = /failed to parse (tool call|input)|error parsing tool call|tool_use_failed/i;
/** Of an error's text, which may go on to quote the whole request. */
const MAX_CLASSIFIED_CHARS = 2000;

/** The statuses that errors inside a stream stand for, where they are named instead of numbered. */
const NAMED_STATUSES: [RegExp, number][] = [
  [/authentication_error|invalid_api_key/, 401],
  [/rate_limit/, 429],
  [/invalid_request_error|permission_error|not_found_error|invalid_prompt|context_length_exceeded/, 400],
];

export function refusalError(
  provider: string,
  refusal: Refusal,
  now: number,
  redact: (text: string) => string,
): ModelError {
  const { status: sentStatus, headers = {}, body } = refusal;
  const error = errorIn(body);
  const said = messageIn(error);
  const retryAfterMs = requestedWait(headers, error, now);
  const what =
    (sentStatus ? `answered ${sentStatus}` : "sent an error") +
    (retryAfterMs ? ` and asked for a wait of ${duration(retryAfterMs)}` : "");
  // Redacted before it is shortened, which could leave half a key.
  const message = `${provider} ${what}: ${oneLine(redact(said), 500)}`;

  const json = JSON.stringify(error);
  const status = sentStatus ?? statusOf(error, json);
  const kind = kindOf(status, headers, json, retryAfterMs);
  const mayBeRejection = kind === "final" || kind === "transient" || status === 402;
  if (!mayBeRejection) return new ModelError(message, kind, { retryAfterMs });
  const labels = ["code", "type", "param"].flatMap((key) => dig(error, key) ?? []);
  const remedies = remediesFor(status, [head(said, MAX_CLASSIFIED_CHARS), ...labels].join(" "));
  if (remedies.repairs[0] === "compact") return new ModelError(message, "overflow", { repairs: ["compact"] });
  return new ModelError(message, kind, { retryAfterMs, ...remedies });
}

const errorIn = (body: unknown) =>
  dig(body, "error") ?? dig(body, 0, "error") ?? dig(body, "response", "error") ?? body;

/** With that of the server behind a gateway: OpenRouter's own message is only "Provider returned error". */
function messageIn(error: unknown): string {
  const said = dig(error, "message") ?? error;
  const own = typeof said === "string" ? said : JSON.stringify(said);
  const metadata = dig(error, "metadata");
  if (!isObject(metadata) || !metadata.raw) return own;
  const { raw, provider_name: upstream = "upstream" } = metadata;
  return `${own} (${upstream}: ${messageIn(errorIn((typeof raw === "string" && parseJson(raw)) || raw))})`;
}

export function connectionError(provider: string, url: URL, error: unknown): ModelError {
  const code = codeOf(error) ?? "";
  const message = `The connection to ${provider} at ${url.origin} failed: ${messageOf(error) || code}`;
  if (/CERT|SSL|TLS|SELF_SIGNED|UNABLE_TO_VERIFY|EPROTO|ERR_INVALID/.test(code))
    return new ModelError(message, "final");
  return new ModelError(message, /ECONNREFUSED|ENOTFOUND/.test(code) ? "unreachable" : "transient");
}

function statusOf(error: unknown, json: string): number {
  const code = Number(dig(error, "code"));
  return code >= 400 && code < 600 ? code : (NAMED_STATUSES.find(([name]) => name.test(json))?.[1] ?? 500);
}

function kindOf(status: number, headers: IncomingHttpHeaders, json: string, retryAfterMs?: number): FailureKind {
  if (SPENT_QUOTA.test(json)) return "quota";
  // OpenRouter's 402 with a wait is about money held by calls in flight.
  if (status === 402) return retryAfterMs === undefined ? "quota" : "transient";
  if (status === 401 || json.includes("API_KEY_INVALID")) return "unauthorized";
  if (headers["x-should-retry"] === "false") return status === 429 ? "quota" : "final";
  if (status === 429) return "rate limit";
  if (BAD_REPLY.test(json)) return "bad reply";
  return [408, 409].includes(status) || status >= 500 || headers["x-should-retry"] === "true" ? "transient" : "final";
}

function requestedWait(headers: IncomingHttpHeaders, error: unknown, now: number): number | undefined {
  const after = headers["retry-after"] ?? "";
  const geminiDelay = objectsIn(dig(error, "details")).find((detail) => detail.retryDelay)?.retryDelay;
  const readings = [
    Number.parseFloat(String(headers["retry-after-ms"])),
    Number.parseFloat(after) * 1000,
    Date.parse(after) - now,
    Number.parseFloat(String(geminiDelay)) * 1000,
  ];
  return readings.find((ms) => ms >= 0);
}
