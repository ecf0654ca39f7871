// `ModelError`, and how error responses and network errors are classified into its kinds.
import type { IncomingHttpHeaders } from "node:http";
import { codeOf, messageOf } from "../base/errors.ts";
import { dig, isObject, objectsIn, parseJson } from "../base/json.ts";
import { duration, head, oneLine } from "../base/text.ts";
import { type Remedies, type Repair, remediesFor } from "./retry/rejections.ts";

export type FailureKind =
  /** A temporary fault of the server or the network. */
  | "transient"
  /** The connection was refused, or the host name did not resolve. */
  | "unreachable"
  /** Every retry was "transient", or "unreachable" at an address that has answered before. */
  | "outage"
  /** The model's server could not parse what the model wrote. A retry may produce a usable reply. */
  | "bad reply"
  | "rate limit"
  | "quota"
  | "unauthorized"
  /** The request does not fit in the context window. */
  | "overflow"
  /** Sending the same request again cannot help. */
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
export interface ErrorResponse {
  status?: number;
  headers?: IncomingHttpHeaders;
  /** Parsed JSON, or text. */
  body: unknown;
}

const SPENT_QUOTA =
  /insufficient_quota|credit_balance_exhausted|spend_limit_(reached|exceeded)|credit balance is too low|API usage limits|"quotaId":"[^"]*PerDay/;
/** How llama.cpp, Ollama and Groq say that they could not read the model's tool call. */
const BAD_REPLY = /failed to parse (tool call|input)|error parsing tool call|tool_use_failed/i;
/** Only the start of an error's text is classified, because the rest may quote the whole request. */
const MAX_CLASSIFIED_CHARS = 2000;

/** The HTTP status for each error that a stream identifies by name instead of by number. */
const NAMED_STATUSES: [RegExp, number][] = [
  [/authentication_error|invalid_api_key/, 401],
  [/rate_limit/, 429],
  [/invalid_request_error|permission_error|not_found_error|invalid_prompt|context_length_exceeded/, 400],
];

export function responseError(
  provider: string,
  response: ErrorResponse,
  now: number,
  redact: (text: string) => string,
): ModelError {
  const { status: sentStatus, headers = {}, body } = response;
  const error = errorIn(body);
  const errorText = messageIn(error);
  const retryAfterMs = requestedWait(headers, error, now);
  const summary =
    (sentStatus ? `answered ${sentStatus}` : "sent an error") +
    (retryAfterMs ? ` and asked for a wait of ${duration(retryAfterMs)}` : "");
  // Redact before shortening: a key that is cut in half would not be recognised.
  const message = `${provider} ${summary}: ${oneLine(redact(errorText), 500)}`;

  const json = JSON.stringify(error);
  const status = sentStatus ?? statusOf(error, json);
  const kind = kindOf(status, headers, json, retryAfterMs);
  const mayBeRejection = kind === "final" || kind === "transient" || status === 402;
  if (!mayBeRejection) return new ModelError(message, kind, { retryAfterMs });
  const labels = ["code", "type", "param"].flatMap((key) => dig(error, key) ?? []);
  const remedies = remediesFor(status, [head(errorText, MAX_CLASSIFIED_CHARS), ...labels].join(" "));
  if (remedies.repairs[0] === "compact") return new ModelError(message, "overflow", { repairs: ["compact"] });
  return new ModelError(message, kind, { retryAfterMs, ...remedies });
}

const errorIn = (body: unknown) =>
  dig(body, "error") ?? dig(body, 0, "error") ?? dig(body, "response", "error") ?? body;

/** Adds the message of the server behind a gateway, since OpenRouter's own is only "Provider returned error". */
function messageIn(error: unknown): string {
  const errorText = dig(error, "message") ?? error;
  const outerText = typeof errorText === "string" ? errorText : JSON.stringify(errorText);
  const metadata = dig(error, "metadata");
  if (!isObject(metadata) || !metadata.raw) return outerText;
  const { raw, provider_name: upstream = "upstream" } = metadata;
  return `${outerText} (${upstream}: ${messageIn(errorIn((typeof raw === "string" && parseJson(raw)) || raw))})`;
}

export function connectionError(provider: string, url: URL, error: unknown): ModelError {
  const code = codeOf(error) ?? "";
  const message = `The connection to ${provider} at ${url.origin} failed: ${messageOf(error) || code}`;
  if (/CERT|SSL|TLS|SELF_SIGNED|UNABLE_TO_VERIFY|EPROTO|ERR_INVALID/.test(code))
    return new ModelError(message, "final");
  return new ModelError(message, /ECONNREFUSED|ENOTFOUND/.test(code) ? "unreachable" : "transient");
}

/** The error for a failure to read a reply, unless that failure is classified already. */
export const brokenStreamError = (provider: string, error: unknown): ModelError =>
  error instanceof ModelError
    ? error
    : new ModelError(`${provider} sent a broken stream: ${oneLine(messageOf(error), 200)}`, "transient");

function statusOf(error: unknown, json: string): number {
  const code = Number(dig(error, "code"));
  return code >= 400 && code < 600 ? code : (NAMED_STATUSES.find(([name]) => name.test(json))?.[1] ?? 500);
}

function kindOf(status: number, headers: IncomingHttpHeaders, json: string, retryAfterMs?: number): FailureKind {
  if (SPENT_QUOTA.test(json)) return "quota";
  // When OpenRouter's 402 asks for a wait, the credit is not spent but reserved by calls that are still running.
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
  const candidatesMs = [
    Number.parseFloat(String(headers["retry-after-ms"])),
    Number.parseFloat(after) * 1000,
    Date.parse(after) - now,
    Number.parseFloat(String(geminiDelay)) * 1000,
  ];
  return candidatesMs.find((ms) => ms >= 0);
}
