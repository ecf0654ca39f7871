import type * as Binding from "@photostructure/sqlite";
import { requireFromNode } from "../base/require-from-node.ts";

export type Connection = Binding.DatabaseSyncInstance;
export type Statement = Binding.StatementSyncInstance;

/** Node 24 has SQLite built in. Before it, a prebuilt package offers the same API. */
export function connect(path: string): Connection {
  const name = Number.parseInt(process.versions.node, 10) >= 24 ? "node:sqlite" : "@photostructure/sqlite";
  const { DatabaseSync } = requireFromNode(name) as typeof Binding;
  return new DatabaseSync(path);
}

export const isBusy = (error: unknown): boolean => error instanceof Error && /database is locked/.test(error.message);
