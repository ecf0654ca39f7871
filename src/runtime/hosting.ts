import type { PermissionMode } from "../contract/enums.ts";
import type { SessionCatalog } from "../drivers/catalog.ts";
import type { Driver } from "../drivers/driver.ts";
import type { Refusals } from "../environment/refusals.ts";
import type { Settings } from "../settings/schema.ts";
import type { AgentSpec } from "../store/agent-spec.ts";
import type { SessionBudgets } from "../tree/budget/session-budgets.ts";
import type { Tree } from "../tree/tree.ts";
import type { Workspace } from "../workspace/workspace.ts";

export interface HostedParts {
  tree: Tree;
  workspace: Workspace;
  catalog: SessionCatalog;
  budgets: SessionBudgets;
  refusals: Refusals;
  authority: { mode: PermissionMode };
  preloadKey(model: string): Promise<unknown>;
}

/** What differs in a session that a worker opens for one task of another machine. */
export interface Hosting {
  session: string;
  /** The top folder of the task's checkout. */
  root: string;
  narrow(settings: Settings): Settings;
  /** Throws if no such agent may start here. */
  checkChild(spec: AgentSpec): void;
  wrapDriver(agent: string, driver: Driver): Driver;
  onWired(parts: HostedParts): void;
}
