import { createRequire } from "node:module";

/**
 * Node's own `require`. An `import` of one of Node's modules also loads every part of it that Node otherwise loads on
 * demand, and Node 22 has `process.getBuiltinModule` only from 22.3.
 */
export const requireFromNode = createRequire(import.meta.url);
