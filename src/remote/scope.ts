import { setMaxListeners } from "node:events";

/**
 * A controller that also aborts with any of its parents. Abort it when its work is done, which makes the parents forget
 * it: with `AbortSignal.any`, a parent that lives long would grow with every task.
 */
export function scopeOf(...parents: AbortSignal[]): AbortController {
  const scope = new AbortController();
  setMaxListeners(0, scope.signal);
  for (const parent of parents) {
    if (parent.aborted) scope.abort(parent.reason);
    if (scope.signal.aborted) break;
    const abort = () => scope.abort(parent.reason);
    parent.addEventListener("abort", abort);
    scope.signal.addEventListener("abort", () => parent.removeEventListener("abort", abort));
  }
  return scope;
}
