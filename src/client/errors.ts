/** What a front needs to know about a failed call in order to react to it. */
export type ErrorDetails =
  /**
   * Wrong flags, settings or input. The message says how to fix it. `isInUse`: another process has the session open.
   * `needsKey`: the chosen provider has no API key.
   */
  | { kind: "usage"; isInUse?: true; needsKey?: true }
  /** No model is set and no key was found. `localModels` are those that local servers offer. */
  | { kind: "no-model"; localModels: string[] }
  /** A write to the database failed, so the session cannot go on. */
  | { kind: "store" }
  /** The events that were asked for are no longer kept. Take a new snapshot. */
  | { kind: "lagged" }
  /** The session's process has ended, or this client has disconnected from it. */
  | { kind: "disconnected" }
  | { kind: "failed" };

/** Every call of a `SessionClient` or `SessionLauncher` rejects with this. Its message and details are plain data. */
export class ClientError extends Error {
  constructor(
    message: string,
    readonly details: ErrorDetails,
  ) {
    super(message);
  }
}

export function isErrorOfKind<Kind extends ErrorDetails["kind"]>(
  error: unknown,
  kind: Kind,
): error is ClientError & { details: { kind: Kind } } {
  return error instanceof ClientError && error.details.kind === kind;
}
