import { dirname } from "node:path";
import type * as Binding from "@photostructure/sqlite";
import loadAddon from "node-gyp-build";
import { memoized } from "../base/memo.ts";
import { requireFromNode } from "../base/require-from-node.ts";

export type Connection = Binding.DatabaseSyncInstance;
export type Statement = Binding.StatementSyncInstance;

/**
 * Node 24 has SQLite built in. Before it, a prebuilt package offers the same API. Its addon is loaded as the package
 * itself does it, but without its JavaScript, which Covey does not use and which takes longer to load than the addon.
 */
const bindingFor = memoized(
  ({ node }: NodeJS.ProcessVersions) =>
    (Number.parseInt(node, 10) >= 24
      ? requireFromNode("node:sqlite")
      : loadAddon(dirname(requireFromNode.resolve("@photostructure/sqlite/package.json")))) as typeof Binding,
);

export const connect = (path: string): Connection => new (bindingFor(process.versions).DatabaseSync)(path);

export const isBusy = (error: unknown): boolean => error instanceof Error && /database is locked/.test(error.message);
