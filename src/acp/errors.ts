import { messageOf } from "../base/errors.ts";
import { isErrorOfKind } from "../client/errors.ts";

export const CODES = {
  parse: -32700,
  request: -32600,
  method: -32601,
  params: -32602,
  failed: -32603,
  authRequired: -32000,
  notFound: -32002,
} as const;

/** A failure with the JSON-RPC code that the editor gets. */
export class AcpError extends Error {
  constructor(
    readonly code: number,
    message: string,
  ) {
    super(message);
  }
}

export const LOG_IN_ADVICE = 'Run "covey login" in a terminal to save an API key.';

export const authRequired = (why: string): AcpError =>
  new AcpError(CODES.authRequired, why.includes("covey login") ? why : `${why} ${LOG_IN_ADVICE}`);

export function toAcpError(error: unknown): AcpError {
  if (error instanceof AcpError) return error;
  if (isErrorOfKind(error, "usage") && error.details.needsKey) return authRequired(error.message);
  if (isErrorOfKind(error, "no-model")) return authRequired(error.message);
  const isMistake = isErrorOfKind(error, "usage") && !error.details.isInUse;
  return new AcpError(isMistake ? CODES.params : CODES.failed, messageOf(error));
}
