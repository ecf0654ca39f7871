// Classifies and words the errors of calls to the Temporal server.
import { messageOf } from "../base/errors.ts";
import { oneLine } from "../base/text.ts";
import { type RemoteSettings, remoteKeyVariable } from "../settings/remote.ts";
import type { Access } from "./access.ts";

/** gRPC's status codes. */
export const STATUS = {
  cancelled: 1,
  unknown: 2,
  deadlineExceeded: 4,
  notFound: 5,
  alreadyExists: 6,
  permissionDenied: 7,
  resourceExhausted: 8,
  failedPrecondition: 9,
  aborted: 10,
  unimplemented: 12,
  internal: 13,
  unavailable: 14,
  unauthenticated: 16,
} as const;

const PASSING = new Set<unknown>([
  STATUS.cancelled,
  STATUS.unknown,
  STATUS.deadlineExceeded,
  STATUS.resourceExhausted,
  STATUS.aborted,
  STATUS.internal,
  STATUS.unavailable,
]);

export class ServerError extends Error {
  constructor(
    message: string,
    readonly status?: number,
  ) {
    super(message);
  }

  /** Whether the same call may work later. */
  get mayPass(): boolean {
    return PASSING.has(this.status);
  }
}

export const hasStatus = (error: unknown, ...statuses: number[]): boolean =>
  error instanceof ServerError && statuses.some((status) => status === error.status);

export const noStandaloneActivities = (address: string): ServerError =>
  new ServerError(
    `The Temporal server at ${address} has no standalone activities. They need version 1.31 or later, with activity.enableStandalone set.`,
    STATUS.unimplemented,
  );

export function explain(error: unknown, settings: RemoteSettings, { address, apiKey, tls }: Access): ServerError {
  const { code, details } = error as { code?: number; details?: string };
  const said = (details || messageOf(error)).replace(/[.\s]*Resolution note:\s*$|\.$/, "");
  const cause = oneLine(apiKey ? said.replaceAll(apiKey, "[key]") : said, 300);
  const server = `The Temporal server at ${address}`;
  const variable = remoteKeyVariable(settings);
  if (code === STATUS.unimplemented) return noStandaloneActivities(address);
  if (code === STATUS.unauthenticated || code === STATUS.permissionDenied) {
    const refused = apiKey ? `refused the API key in ${variable}` : `wants an API key, and ${variable} is not set`;
    return new ServerError(`${server} ${refused} (${cause}). Check the key and "remote.namespace".`, code);
  }
  if (code === STATUS.notFound && /^namespace/i.test(cause))
    return new ServerError(`${server} has no namespace "${settings.namespace}". Check "remote.namespace".`, code);
  if (code !== STATUS.unavailable && code !== STATUS.deadlineExceeded)
    return new ServerError(`${server} refused a request: ${cause}.`, code);
  const impliedTls = tls && !settings.tls ? ` TLS is on because ${variable} is set; "tls": false turns it off.` : "";
  return new ServerError(
    `${server} cannot be reached (${cause}). Start it, or check "remote.address" and "remote.tls".${impliedTls}`,
    code,
  );
}
