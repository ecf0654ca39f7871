import { onTestFinished, vi } from "vitest";
import { Database } from "../../src/store/database.ts";

/** How many stored JSON values this process reads during `work`. */
export async function rowsReadBy(work) {
  const decode = vi.spyOn(Database.prototype, "decode");
  onTestFinished(() => decode.mockRestore());
  decode.mockClear();
  await work();
  return decode.mock.calls.length;
}
