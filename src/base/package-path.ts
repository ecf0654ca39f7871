import { join } from "node:path";
import { requireFromNode } from "./require-from-node.ts";

/** The absolute path of a file in Covey's installed npm package. */
export const packagePath = (path: string): string => join(requireFromNode.resolve("covey/package.json"), "..", path);
