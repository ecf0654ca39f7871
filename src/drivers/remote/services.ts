import type { KeyedMutex } from "../../base/async.ts";
import type { Clock } from "../../base/clock.ts";
import type { PermissionMode } from "../../contract/enums.ts";
import type { SessionEvent } from "../../contract/events.ts";
import type { Approver } from "../../policy/policy.ts";
import type { Secrets } from "../../secrets/secrets.ts";
import type { Settings } from "../../settings/schema.ts";
import type { Store } from "../../store/store.ts";
import type { AgentResolver } from "../../tree/agent-resolver.ts";
import type { SessionBudgets } from "../../tree/budget/session-budgets.ts";
import type { Tree } from "../../tree/tree.ts";
import type { RemoteLink } from "./remote-link.ts";

export interface RemoteServices {
  session: string;
  store: Store;
  clock: Clock;
  settings: Settings;
  secrets: Secrets;
  budgets: SessionBudgets;
  link: RemoteLink;
  tree: Tree;
  resolver: AgentResolver;
  dialogs: { queue: Pick<KeyedMutex, "run">; approve?: Approver };
  /** The session's mode. */
  mode(): PermissionMode;
  emit(event: SessionEvent): void;
}
