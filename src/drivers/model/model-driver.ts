import { AffordableText } from "../../agent/affordable-text.ts";
import { RepeatedFailures } from "../../agent/calls/repeated-failures.ts";
import { Conversation } from "../../agent/conversation.ts";
import type { ForkGate } from "../../agent/fork.ts";
import type { KnownCounts } from "../../agent/input-bound.ts";
import { Loop } from "../../agent/loop.ts";
import { ModelCaller } from "../../agent/model-caller.ts";
import { prefixFor, statesWorkingDirectory } from "../../agent/system-prompt.ts";
import { ToolExecutor } from "../../agent/tool-executor.ts";
import type { Clock } from "../../base/clock.ts";
import { isCoveredBy } from "../../base/tool-pattern.ts";
import type { AgentEvent, SessionEvent } from "../../contract/events.ts";
import type { AgentEnvironment } from "../../environment/agent-environment.ts";
import type { Model } from "../../model/model.ts";
import { splitRef } from "../../model/providers/providers.ts";
import { scopeNotice } from "../../policy/scope/scope.ts";
import type { ModelSpec } from "../../store/agent-spec.ts";
import type { Outcome } from "../../store/agents.ts";
import type { Store } from "../../store/store.ts";
import { SeenFiles } from "../../tools/files/seen-files.ts";
import { isOfferedTo, type Tool } from "../../tools/tool.ts";
import type { ToolContext } from "../../tools/tool-context.ts";
import type { SessionBudgets } from "../../tree/budget/session-budgets.ts";
import type { LiveAgent } from "../../tree/lifecycle.ts";
import { listAgents } from "../../tree/stored-agents.ts";
import type { Tree } from "../../tree/tree.ts";
import type { SessionCatalog } from "../catalog.ts";
import type { Driver, Turn } from "../driver.ts";
import { searchAs } from "./agent-search.ts";
import { placeInstructions } from "./place-instructions.ts";
import { SourcedTools } from "./sourced-tools.ts";

export interface ModelDriverServices {
  store: Store;
  clock: Clock;
  catalog: SessionCatalog;
  budgets: SessionBudgets;
  forks: ForkGate;
  counts: KnownCounts;
  tree(): Tree;
  emit(event: SessionEvent): void;
}

/** Runs an agent with Covey's own model loop. It holds what lasts from one turn to the next, and builds the rest for each. */
export class ModelDriver implements Driver {
  readonly #tools: readonly Tool[];
  readonly #sourced: SourcedTools;
  #seen = new SeenFiles();
  readonly #repeats = new RepeatedFailures((executionKey) => {
    const children = this.services.store.agents.startedBy(executionKey);
    return children.every(({ state }) => state === "failed") ? (children[0]?.outcome?.note ?? undefined) : undefined;
  });
  /** Set by `open`. */
  #conversation!: Conversation;

  constructor(
    private readonly agent: LiveAgent,
    private readonly services: ModelDriverServices,
  ) {
    const { tools, sources, settings } = services.catalog;
    const { authority } = agent.record.spec;
    this.#tools = tools.filter(({ name }) => authority.tools.includes(name));
    this.#sourced = new SourcedTools(sources, authority, settings.tools.disabled);
  }

  async open(environment: AgentEnvironment, signal: AbortSignal): Promise<void> {
    await this.#sourced.ready(signal);
    await this.services.store.sharedTransaction(() => this.#openConversation(environment));
    for (const source of this.agent.record.parent ? [] : this.#sourced.missingFrom(this.#conversation)) {
      const text = `This conversation began without ${source} tools. Its children have them, and so will it after /compact.`;
      this.services.emit({ type: "warning", text });
    }
  }

  #openConversation(environment: AgentEnvironment): void {
    const { store } = this.services;
    store.transaction(() => {
      this.#conversation = new Conversation(store, this.agent.record.id, () => this.#prefix(environment));
      this.#tellDirectory(environment);
    });
  }

  async turn(turn: Turn): Promise<Outcome> {
    const { store, catalog, budgets, tree } = this.services;
    const { id, parent, spec } = this.agent.record;
    const { environment, hooks, signal } = turn;
    if (store.conversations.newestIdOf(id) !== this.#conversation.id) this.#followRewind(environment);
    this.#seen.onSeen = (file) => environment.mergeNotices.noteRead(file);
    const applicableBudgets = budgets.forAgent(id);
    const { limits } = applicableBudgets.find((budget) => budget.limits.costUsd !== null) ?? applicableBudgets[0];
    const model = await catalog.getModel(environment.overrides?.model ?? this.#spec.model, limits);
    const room = new AffordableText(this.#conversation, model, this.services.counts, (call, most) =>
      budgets.roomForText({ agent: id, costOf: model.costOf, ...call }, most),
    );
    const context = this.#toolContext(turn, model, room);
    const childIds = () => store.agents.childrenOf(id).map((child) => child.id);
    const loop = new Loop({
      agent: id,
      model,
      conversation: this.#conversation,
      modelCaller: this.#modelCaller(environment, model, context),
      toolExecutor: this.#toolExecutor(turn, context),
      repeats: this.#repeats,
      room,
      inbox: store.inbox,
      maxTurns: this.#spec.maxTurns,
      isPersistent: spec.isPersistent === true,
      isPlanning: () => environment.actor.mode === "plan",
      untilResumed: () => this.agent.untilResumed().then(() => environment.worktree?.throwIfDeleted()),
      stopReason: () => hooks.stopReason,
      postNotices: () => environment.mergeNotices.post(),
      announcements: () => this.#sourced.announcements(this.#conversation),
      instructions: placeInstructions(catalog.instructions, environment, {
        tools: () => [...this.#tools, ...this.#sourced.all()],
        userHome: context.userHome,
      }),
      onFileShown: ({ file, digest, first, next }) => this.#seen.recordRead(file, digest, first, next),
      signal,
      awaitChildren: async () => (parent ? tree().wait(id, childIds()) : undefined),
      emit: this.#emit,
    });
    return loop.turn(turn.isRecovering);
  }

  /** Takes up the conversation that a rewind has switched to, and forgets what the agent learned in the other. */
  #followRewind(environment: AgentEnvironment): void {
    this.#openConversation(environment);
    this.#seen = new SeenFiles();
    this.#repeats.reset();
  }

  /** Read anew each time, since the user can choose another model between turns. */
  get #spec(): ModelSpec {
    return this.agent.record.spec.driver as ModelSpec;
  }

  readonly #emit = (event: AgentEvent): void => this.services.emit({ ...event, agent: this.agent.record.id });

  /** Mails the agent its working directory if the system prompt does not state it, since that prompt never changes. */
  #tellDirectory(environment: AgentEnvironment): void {
    const { inbox, relocation } = this.services.store;
    const { id, spec } = this.agent.record;
    const former = relocation.takeFormerDirectory(id) ?? spec.cwd;
    const tell = (text: string) => inbox.post(id, null, { kind: "notice", text });
    if (former !== spec.cwd)
      tell(`[The project was moved: the directory ${former} is now ${spec.cwd}. Earlier paths have changed with it.]`);
    if (former !== spec.cwd || !statesWorkingDirectory(this.#conversation.prefix, environment.cwd))
      tell(environment.description);
  }

  #prefix({ worktree, place, taskCheckout, cwd }: AgentEnvironment) {
    const { catalog, clock } = this.services;
    // The main agent's compaction takes up what has changed in the instructions.
    if (!this.agent.record.parent && this.#conversation) catalog.instructions.refresh();
    return prefixFor({
      isMain: !this.agent.record.parent,
      roleInstructions: this.#spec.roleInstructions,
      tools: [...this.#tools.filter((tool) => isOfferedTo(this.#spec.model, tool)), ...this.#sourced.listed()],
      instructions: catalog.instructions.forSystemPrompt(worktree?.folder.root),
      cwd: place || taskCheckout ? null : cwd,
      now: clock.now(),
    });
  }

  #modelCaller(environment: AgentEnvironment, model: Model, { signal, saved, secrets }: ToolContext): ModelCaller {
    const { budgets, forks, tree } = this.services;
    const call = { agent: this.agent.record.id, model: model.ref, costOf: model.costOf };
    return new ModelCaller(this.#conversation, {
      model,
      effort: environment.overrides?.effort ?? this.#spec.effort,
      signal,
      saved,
      secrets,
      forks,
      counts: this.services.counts,
      permit: (size) => budgets.reserve({ ...call, ...size }, signal),
      roomIfStranded: (inputTokens) =>
        budgets.roomIfStranded({ ...call, inputTokens, maxOutputTokens: model.maxOutputTokens, needsRoom: false }, () =>
          this.#storedBill(),
        ),
      whileBlocked: (awaited) => budgets.whileBlocked(call.agent, awaited),
      readPromptAndReminders: () => this.#factsToKeep(environment),
      untilResumed: () => this.agent.untilResumed(),
      suspendAll: (why) => tree().suspend(`The work is paused, as ${why}`, "paused"),
      // A worker's main agent never calls a model.
      usesMainProvider: () =>
        !budgets.allowance && splitRef(tree().main.spec.driver.model)[0] === splitRef(model.ref)[0],
      emit: this.#emit,
    });
  }

  /** The last bill for this conversation, which is the parent's until a fork has had a reply. */
  #storedBill() {
    const { id, parent } = this.agent.record;
    return this.services.store.ledger.lastBillOf((this.#conversation.forkPoint && parent) || id);
  }

  /** What the agent must still know after its conversation is compacted. */
  #factsToKeep({ place, taskCheckout, description, enteredWorktree }: AgentEnvironment) {
    const { agents, inbox } = this.services.store;
    const { id } = this.agent.record;
    const awaited = agents.childrenOf(id).filter((child) => child.endedAt === null || inbox.unreadReport(id, child.id));
    const reminders = [
      awaited.length > 0 && `You have not yet heard from these agents of yours:\n${listAgents(awaited)}`,
      (place || taskCheckout) && description,
      scopeNotice(this.agent.record.spec),
      enteredWorktree && `You have entered the worktree ${enteredWorktree.cwd} and not yet exited it.`,
    ].filter((reminder) => typeof reminder === "string");
    return { request: inbox.lastPrompt(id), reminders };
  }

  #toolContext({ environment, signal }: Turn, model: Model, room: AffordableText): ToolContext {
    return {
      ...environment.toolContext(signal),
      outputLimit: (show) => room.forResult(show),
      seen: this.#seen,
      hasTool: (name) => this.#tools.some((tool) => tool.name === name),
      searchWeb: (query) => this.#searchWeb(query, model, signal),
    };
  }

  #searchWeb(query: string, { ref: model }: Model, signal: AbortSignal): Promise<string> {
    const { catalog, budgets } = this.services;
    const agent = this.agent.record.id;
    return searchAs(
      {
        ...{ agent, model, catalog, budgets, signal },
        untilResumed: () => this.agent.untilResumed(),
        onRetry: (retry) => this.#emit({ type: "retry", ...retry }),
      },
      query,
    );
  }

  #toolExecutor({ environment, hooks }: Turn, context: ToolContext): ToolExecutor {
    const { store, clock } = this.services;
    // A tool that was offered before a change of model stays, so that a call to it is told why it cannot work.
    const isKnown = (tool: Tool) =>
      isOfferedTo(this.#spec.model, tool) || this.#conversation.prefix.tools.some(({ name }) => name === tool.name);
    return new ToolExecutor(this.#conversation, context, {
      clock,
      ledger: store.ledger,
      saveReads: () => environment.mergeNotices.saveReads(),
      tools: () => [...this.#tools.filter(isKnown), ...this.#sourced.all()],
      // If the worktree was deleted, a write would make its folder again, and all other files would seem deleted on purpose.
      authorize: (call, rewrite) =>
        hooks.authorize(call, rewrite).finally(() => environment.worktree?.throwIfDeleted()),
      isWithheld: (name) => this.#existsForOthers(name),
      onRefused: (tool, reason) => hooks.onRefused(tool, reason),
      hookTextFor: (result, written) => hooks.onToolResult(result, written),
      emit: this.#emit,
    });
  }

  /** Whether a tool that the agent lacks is a real one, and not a name that the model made up. */
  #existsForOthers(name: string): boolean {
    const { tools, sources, settings } = this.services.catalog;
    const existing = [...tools, ...sources.flatMap((source) => source.tools())];
    return isCoveredBy(settings.tools.disabled, name) || existing.some((tool) => tool.name === name);
  }
}
