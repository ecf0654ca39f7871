import { setFlagsFromString } from "node:v8";

const MANY_AGENTS = 32;
const VERY_MANY_AGENTS = 1500;

/**
 * Node 20 optimizes a function after far fewer calls than later Nodes do. With many agents it then spends more on
 * compiling than the faster code saves. Its threads also cost more than they save on a heap this small, and a larger
 * space for new objects costs more in page faults than it saves in collections.
 */
const FOR_NODE_20 = [
  "--ticks-before-optimization=50",
  "--max-bytecode-size-for-early-opt=0",
  "--no-parallel-scavenge",
  "--semi-space-growth-factor=1",
].join(" ");

/** V8 lets the heap grow to four times what is in use, which with thousands of queued agents is hundreds of megabytes. */
const SMALLER_HEAP = "--heap-growing-percent=50";

/** Not done at the start, since a changed flag makes V8 refuse its cached code, Node's own too. */
export function tuneV8(liveAgents: number): void {
  if (liveAgents === MANY_AGENTS && process.version.startsWith("v20.")) setFlagsFromString(FOR_NODE_20);
  if (liveAgents === VERY_MANY_AGENTS) setFlagsFromString(SMALLER_HEAP);
}
