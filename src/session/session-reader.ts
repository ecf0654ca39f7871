import { conversationEntries, unreadShellEntries } from "../agent/entries.ts";
import { messageOf } from "../base/errors.ts";
import { elapsedMs } from "../commands/agent-table.ts";
import type { CommandContext } from "../commands/command.ts";
import { findListedAgent } from "../commands/steering.ts";
import type { AgentInfo } from "../contract/agents.ts";
import type { Effort } from "../contract/enums.ts";
import type { AgentFigures, AgentRow, Totals } from "../contract/session-state.ts";
import { isLive } from "../contract/states.ts";
import { isGroup } from "../store/agent-spec.ts";
import { type AgentRecord, isInterrupted } from "../store/agents.ts";
import { ownWorktreeOf } from "../store/attempts.ts";
import type { Store } from "../store/store.ts";
import { listedInfoOf, statusOf } from "../tree/agent-info.ts";
import { proofOf } from "../tree/proofs.ts";
import type { KeptWorktrees } from "../workspace/kept-worktrees.ts";

function rowOf(store: Store, agent: AgentRecord): AgentRow {
  // A spawn key ends with the task's index in its tool call, so the rest of the key identifies the batch.
  const batch = agent.spawnKey?.replace(/:\d+$/, "") ?? agent.id;
  const [hasWorked, hasEnded] = [agent.startedAt !== null, agent.endedAt !== null];
  const worktree = hasEnded || agent.state === "idle" ? ownWorktreeOf(store, agent) : undefined;
  const isUnmerged = hasEnded && worktree?.outcome === "kept";
  const proof = worktree && proofOf(worktree);
  const order = agent.state === "queued" && agent.spec.isWaiting && { waitsFor: agent.spec.after };
  const row = { ...statusOf(agent), ...order, isUnmerged, batch, isLive: isLive(agent.state), hasWorked, hasEnded };
  return proof ? { ...row, proof } : row;
}

/** Reads an open session's state from the store, in the form in which fronts show it. */
export class SessionReader {
  constructor(private readonly context: CommandContext) {}

  get main(): AgentRow {
    return rowOf(this.context.store, this.context.tree.main);
  }

  get isQuiet(): boolean {
    return this.context.tree.isQuiet;
  }

  get cwd(): string {
    return this.context.tree.main.spec.cwd;
  }

  /** Every descendant, in order of creation. */
  agents(): AgentRow[] {
    return this.context.store.agents.inSession(this.context.session).map((agent) => rowOf(this.context.store, agent));
  }

  infos(): AgentInfo[] {
    const { store, session } = this.context;
    return store.agents.inSession(session).map((agent) => listedInfoOf(store, agent));
  }

  /** The id of the agent that the user's reference names, which may be the main agent. */
  idOf(reference: string): string {
    const { store, session, tree } = this.context;
    return findListedAgent([...store.agents.inSession(session), tree.main], reference).id;
  }

  agent(id: string): AgentRow {
    return rowOf(this.context.store, this.context.store.agents.get(id));
  }

  parentOf(id: string): string | null {
    return this.context.store.agents.get(id).parent;
  }

  figuresOf(id: string): AgentFigures {
    const { agents, ledger } = this.context.store;
    const agent = agents.get(id);
    return {
      model: agent.spec.driver.model,
      usage: isGroup(agent.spec) ? ledger.usageUnder(id) : ledger.usageOfAgent(id),
      elapsedMs: elapsedMs(agent, this.context),
      isClockRunning: agent.startedAt !== null && agent.endedAt === null && !isInterrupted(agent),
    };
  }

  entriesOf(agent: string, after: number) {
    return conversationEntries(this.context.store, agent, after);
  }

  /** What the user has written to the agent and it has yet to read. */
  unreadBy(agent: string): string[] {
    return this.context.store.inbox
      .pending(agent)
      .flatMap((mail) =>
        mail.sender === null && (mail.kind === "prompt" || mail.kind === "message") ? mail.text : [],
      );
  }

  commandsUnreadBy(agent: string) {
    return unreadShellEntries(this.context.store, agent);
  }

  totals(): Totals {
    const { store, session, tree, authority, budget } = this.context;
    const suspension = tree.suspension?.how.interruptedAs;
    return {
      model: tree.main.spec.driver.model,
      mode: authority.mode,
      contextTokens: store.conversations.contextTokensOf(tree.main.id) ?? 0,
      usage: store.ledger.usageOfSession(session),
      limits: budget.limits,
      suspendedBy: suspension ? (suspension === "paused" ? "provider" : "budget") : null,
    };
  }

  /**
   * The main agent's model. Its context window may change, since a local server reports it only at the first model
   * call.
   */
  mainModel(): Promise<{ readonly contextWindow: number }> {
    const { getModel, tree, budget } = this.context;
    return getModel(tree.main.spec.driver.model, budget.limits);
  }

  get effort(): Effort | null {
    const { driver } = this.context.tree.main.spec;
    return (driver.kind === "model" && driver.effort) || null;
  }

  async offeredModels(): Promise<string[]> {
    const { offeredModels, tree } = this.context;
    return (await offeredModels(tree.main.spec.driver.model)).map(({ model }) => model);
  }

  /** Why there is no API key for the main agent's model, or `null`. */
  checkKey(): Promise<string | null> {
    const { preloadKey, tree } = this.context;
    return preloadKey(tree.main.spec.driver.model, { isRequired: true }).then(() => null, messageOf);
  }

  keptWorktrees(): Promise<KeptWorktrees | null> {
    return this.context.workspace.keptWorktreesIfAvailable(this.cwd);
  }
}
