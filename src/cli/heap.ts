import { setFlagsFromString } from "node:v8";

/**
 * V8 lets the heap grow to four times what is in use before it collects, which with thousands of queued agents is
 * hundreds of megabytes. Not done at the start, since a changed flag makes V8 refuse its cached code.
 */
export function limitHeapGrowth(): void {
  setFlagsFromString("--heap-growing-percent=50");
}
