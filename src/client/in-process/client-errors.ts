import { messageOf, UsageError } from "../../base/errors.ts";
import { MissingKeyError, NoModelError } from "../../model/providers/providers.ts";
import { SessionInUseError } from "../../session/session-lease.ts";
import { StoreError } from "../../store/database.ts";
import { ClientError, type ErrorDetails } from "../errors.ts";

/** Runs `work`, and turns whatever the core throws into a `ClientError`. No other part of the client knows the core's errors. */
export async function withClientErrors<T>(work: () => T | Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw error instanceof ClientError ? error : new ClientError(messageOf(error), detailsOf(error));
  }
}

function detailsOf(error: unknown): ErrorDetails {
  if (error instanceof StoreError) return { kind: "store" };
  if (error instanceof NoModelError) return { kind: "no-model", localModels: [...error.localModels] };
  if (error instanceof SessionInUseError) return { kind: "usage", isInUse: true };
  if (error instanceof UsageError && [error, error.cause].some((one) => one instanceof MissingKeyError))
    return { kind: "usage", needsKey: true };
  return { kind: error instanceof UsageError ? "usage" : "failed" };
}
