// Follows the tool calls of one prompt, from their first mention to their stored result.
import type { Clock } from "../../base/clock.ts";
import { isObject, type JsonObject } from "../../base/json.ts";
import { expandTilde, physicalPath } from "../../base/paths.ts";
import { refusalReason } from "../../base/refusal.ts";
import type { ChangeWatch } from "../../checkpoints/record/recorder.ts";
import type { ProgramSandbox } from "../../environment/agent-program.ts";
import { watchNamedFiles } from "../../environment/changed-files.ts";
import { isIsolated } from "../../store/agents.ts";
import type { Store } from "../../store/store.ts";
import { factsOf } from "../../tools/tool.ts";
import type { LiveAgent } from "../../tree/lifecycle.ts";
import type { Turn } from "../driver.ts";
import type { Refusal } from "./permissions.ts";
import { type Action, type AgentCall, actionsOf, failureOf, resultOf, shownCall, withUpdate } from "./tool-calls.ts";
import type { Transcript } from "./transcript.ts";

const MAX_RESULT_CHARS = 30_000;

export interface TrackedCall {
  call: AgentCall;
  startedAt: number;
  /** Set once the call is in the transcript. */
  shown?: { id: string; tool: string; input: JsonObject };
  /** What was allowed. A later update may replace the diffs that name its files. */
  allowed?: readonly Action[];
  watch?: { checkpoint: ChangeWatch | null; changedFiles(): string[] };
  refusal?: Refusal;
  isOver?: boolean;
}

interface TrackerParts extends Turn {
  agent: LiveAgent;
  transcript: Transcript;
  store: Store;
  clock: Clock;
  sandbox: ProgramSandbox | undefined;
  /** Gets what hooks say about a result. */
  onHookText(text: string): void;
  onError(error: unknown): void;
}

/** Agents announce a call before its arguments have arrived. */
const lacksArguments = ({ status = "pending", rawInput }: AgentCall) =>
  status === "pending" && isObject(rawInput) && Object.keys(rawInput).every((name) => name === "cwd");

const commandIn = (actions: readonly Action[]) =>
  actions.flatMap(({ access }) => (access?.kind === "command" ? access.command : []))[0];

export class CallTracker {
  /** Resolves when the results so far are stored, and their hooks have run. */
  settled: Promise<void> = Promise.resolve();
  readonly #calls = new Map<unknown, TrackedCall>();
  readonly #open = new Set<TrackedCall>();
  readonly #context;

  constructor(private readonly parts: TrackerParts) {
    this.#context = parts.environment.toolContext(parts.signal);
  }

  get hasOpenCall(): boolean {
    return this.#open.size > 0;
  }

  knows(toolCallId: unknown): boolean {
    return this.#calls.has(toolCallId);
  }

  onUpdate(update: JsonObject): void {
    const known = this.#calls.get(update.toolCallId);
    if (known?.refusal || (known?.isOver && update.sessionUpdate !== "tool_call")) return;
    const tracked = this.#track(update);
    const { status } = tracked.call;
    if (!lacksArguments(tracked.call)) this.#show(tracked);
    if (status === "completed" || status === "failed") this.#finish(tracked);
  }

  /** Shows the call that a permission request is about, and returns its id in the transcript. */
  onRequest(toolCall: JsonObject): { tracked: TrackedCall; id: string } {
    const known = this.#calls.get(toolCall.toolCallId);
    const [before, now] = [known?.isOver ? undefined : known?.call.rawInput, toolCall.rawInput];
    // A request may repeat only some of the arguments, such as a command without its folder.
    const merged = isObject(before) && isObject(now) && { rawInput: { ...before, ...now } };
    const tracked = this.#track({ ...toolCall, ...merged, status: "pending" });
    return { tracked, id: this.#show(tracked).id };
  }

  /** Call this before the agent learns that it may go ahead, so that the checkpoint has the files as they were. */
  async onAllowed(tracked: TrackedCall, actions: readonly Action[]): Promise<void> {
    const { environment, agent } = this.parts;
    const [command, written] = [commandIn(actions), this.#filesWrittenBy(actions)];
    tracked.allowed = actions;
    if (tracked.watch || (command === undefined && written.length === 0)) return;
    const checkpoint = await environment.watchCommand(command ?? agent.record.spec.driver.model, written);
    if (tracked.isOver) return;
    checkpoint?.begin();
    // The changes in a worktree of its own are read from git at the end of the turn.
    const needsWatching = command !== undefined && !isIsolated(agent.record);
    tracked.watch = { checkpoint, changedFiles: needsWatching ? watchNamedFiles(command, this.#context) : () => [] };
  }

  onRefused(tracked: TrackedCall, refusal: Refusal): void {
    tracked.refusal = refusal;
    this.parts.hooks.onRefused(refusal.tool, this.#context.secrets.redact(refusalReason(refusal.text)));
    this.#finish(tracked);
  }

  /** Gives a result to each call that has none. */
  end(): Promise<void> {
    for (const tracked of this.#open) this.#finish(tracked);
    return this.settled;
  }

  #track(update: JsonObject): TrackedCall {
    const known = this.#calls.get(update.toolCallId);
    const tracked = known && !known.isOver ? known : { call: {}, startedAt: this.parts.clock.now() };
    tracked.call = withUpdate(tracked.call, update);
    if (update.toolCallId !== undefined) this.#calls.set(update.toolCallId, tracked);
    this.#open.add(tracked);
    return tracked;
  }

  #show(tracked: TrackedCall) {
    if (tracked.shown) return tracked.shown;
    const { cwd, secretFiles } = this.#context;
    const { tool, input } = shownCall(tracked.call, actionsOf(tracked.call, cwd));
    // Learns the secrets in a file before its diff is stored.
    secretFiles.watchPath(cwd, typeof input.path === "string" ? input.path : ".");
    tracked.shown = { id: this.parts.transcript.addCall(tool, input), tool, input };
    return tracked.shown;
  }

  #finish(tracked: TrackedCall): void {
    if (tracked.isOver) return;
    tracked.isOver = true;
    this.#open.delete(tracked);
    const { agent, transcript, store, clock, sandbox, hooks, onHookText, onError } = this.parts;
    const { cwd, secrets, secretFiles, saved, changes } = this.#context;
    const { call, refusal, watch, startedAt } = tracked;
    const { id, tool, input } = this.#show(tracked);
    const actions = tracked.allowed ?? actionsOf(call, cwd);
    const command = commandIn(actions);
    const hasEnded = call.status === "completed" || call.status === "failed";
    const failure = failureOf(call);
    const isError = refusal !== undefined || failure !== undefined || !hasEnded;
    const output =
      refusal?.text ?? (resultOf(call, input, cwd) || (hasEnded ? (failure ?? "Done.") : "It gave no result."));
    if (command === undefined) secretFiles.watchPath(cwd)(output);
    else secretFiles.watchCommand(cwd, command)(output);
    const clipped = saved.clip(secrets.redact(output), MAX_RESULT_CHARS);
    // Any other call's output, such as a file's text, may only look like an error.
    const mayShowBlock = !refusal && (command !== undefined || isError);
    const ran = mayShowBlock ? { command: command ?? tool, output: clipped, hasFailed: isError } : undefined;
    const blocked = secrets.redactValue(sandbox?.takeBlocks(ran) ?? []);
    const text = blocked.length > 0 ? `${clipped}\n[Sandbox: ${blocked.join(" ")}]` : clipped;

    const written = isError ? [] : this.#filesWrittenBy(actions).map((file) => changes.credit(file));
    const filesChanged = [...written, ...(watch?.changedFiles() ?? [])];
    const failedCommand = command !== undefined && failure && !refusal ? { command, how: failure } : undefined;
    const facts = {
      tool,
      refused: refusal && true,
      ...(blocked.length > 0 && { blocked }),
      ...factsOf({ filesChanged, failedCommand }, this.#context),
    };
    const span = { startedAt, endedAt: clock.now() };
    transcript.addResult({ id, tool, text, isError }, () => store.ledger.addToolCall(agent.record.id, facts, span));

    const afterwards = async () => {
      await watch?.checkpoint?.end();
      for (const action of refusal || !hasEnded ? [] : actions) {
        const onlyReads = action.access?.kind === "read" || action.access?.kind === "fetch";
        const told = { id, tool: action.tool, input: secrets.redactValue(action.input), text, isError };
        const hookText = await hooks.onToolResult(told, onlyReads ? undefined : filesChanged);
        if (hookText) onHookText(hookText);
      }
    };
    this.settled = this.settled.then(afterwards).catch(onError);
  }

  #filesWrittenBy(actions: readonly Action[]): string[] {
    const { cwd, userHome } = this.#context;
    return actions.flatMap(({ access }) =>
      access?.kind === "write" ? physicalPath(cwd, expandTilde(access.path, userHome)) : [],
    );
  }
}
