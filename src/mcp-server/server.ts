// `covey mcp serve`: Covey's delegation as an MCP server. The client is the parent of the agents that it starts.
import type { Readable, Writable } from "node:stream";
import {
  type CallToolResult,
  type InputRequiredResult,
  McpServer,
  type Server,
  type ServerContext,
} from "@modelcontextprotocol/server";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import { deferred, orAfter, untilAborted, waitAtMost } from "../base/async.ts";
import { messageOf, UsageError } from "../base/errors.ts";
import { clipMiddle, count } from "../base/text.ts";
import { VERSION } from "../base/version.ts";
import type { OpenOptions, SessionLauncher } from "../client/session-launcher.ts";
import { Actions, type Outcome } from "./actions.ts";
import { Approvals } from "./approvals.ts";
import { bySession, labelsOf, Sessions } from "./sessions.ts";
import { INSTRUCTIONS, MAX_CALL_SECONDS, SEND, START, STOP, WAIT, type WaitInput } from "./tools.ts";
import { Watch } from "./watch.ts";

/** Room for a prompt of the largest size, and less than a session's process takes in one call. */
const MAX_MESSAGE_BYTES = 30_000_000;
const MAX_WARNINGS_LENGTH = 2000;

/** `graceMs` is how long a `wait` whose time is up gives its sessions to say how things stand. */
const TIMES = { callMs: MAX_CALL_SECONDS * 1000, graceMs: 5000, progressMs: 5000 };

type Result = CallToolResult | InputRequiredResult;

export class DelegationServer {
  readonly #sessions: Sessions;
  readonly #actions: Actions;
  readonly #approvals: Approvals;
  /** The starts, sends and stops that are in progress. They go on after their call has returned or was cancelled. */
  readonly #pending = new Set<Promise<unknown>>();
  /** What became of those that outlasted their call, for the next `wait`. */
  readonly #lateOutcomes: string[] = [];

  constructor(
    private readonly launcher: SessionLauncher,
    { depth = 0, ...options }: OpenOptions & { depth?: number },
    private readonly times = TIMES,
  ) {
    this.#sessions = new Sessions(launcher, options, depth);
    this.#actions = new Actions(this.#sessions);
    this.#approvals = new Approvals(this.#sessions);
  }

  /** Resolves once the client has left. */
  async serve(input: Readable, output: Writable): Promise<void> {
    const left = deferred();
    input.once("end", left.resolve).once("close", left.resolve).once("pause", left.resolve);
    output.on("error", () => left.resolve());
    const transport = new StdioServerTransport(input, output, { maxBufferSize: MAX_MESSAGE_BYTES });
    const onerror = (error: Error) => void process.stderr.write(`covey: ${clipMiddle(error.message, 500)}\n`);
    const handle = serveStdio(() => this.#createServer(), { transport, onerror });
    await left.promise;
    await waitAtMost(this.times.graceMs, Promise.all(this.#pending));
    await handle.close();
  }

  #createServer(): McpServer {
    const mcp = new McpServer({ name: "covey", version: VERSION }, { instructions: INSTRUCTIONS });
    const actions = this.#actions;
    mcp.registerTool("start", START, ({ tasks }, context) =>
      this.#act("start", context, () => actions.start(tasks, context.mcpReq.signal)),
    );
    mcp.registerTool("wait", WAIT, (input, context) =>
      this.#call(context, () => this.#wait(input, mcp.server, context)),
    );
    mcp.registerTool("send", SEND, ({ to, text }, context) => this.#act("send", context, () => actions.send(to, text)));
    mcp.registerTool("stop", STOP, ({ ids }, context) => this.#act("stop", context, () => actions.stop(ids)));
    return mcp;
  }

  /** Sends progress while `work` runs, and turns its failure into a tool error. */
  async #call<T extends Result>({ mcpReq }: ServerContext, work: () => Promise<T>): Promise<T | CallToolResult> {
    const progressToken = mcpReq._meta?.progressToken;
    const startedAt = performance.now();
    let progress = 0;
    function sendProgress(): void {
      if (progressToken === undefined || mcpReq.signal.aborted) return;
      const message = `Covey is at work (${Math.round((performance.now() - startedAt) / 1000)} s)`;
      const params = { progressToken, progress: ++progress, message };
      mcpReq.notify({ method: "notifications/progress", params }).catch(() => {});
    }
    sendProgress();
    const timer = setInterval(sendProgress, this.times.progressMs);
    try {
      return await work();
    } catch (error) {
      return { content: [{ type: "text", text: explain(error) }], isError: true };
    } finally {
      clearInterval(timer);
    }
  }

  #act(tool: string, context: ServerContext, action: () => Promise<Outcome>): Promise<CallToolResult> {
    return this.#call(context, async () => {
      const work = action();
      let isLate = false;
      const settled = work
        .then(
          ({ text }) => text,
          (error) => `Your earlier ${tool} failed: ${explain(error)}`,
        )
        .then((text) => {
          if (isLate || context.mcpReq.signal.aborted) this.#lateOutcomes.push(text);
          this.#pending.delete(settled);
        });
      this.#pending.add(settled);
      const outcome = await orAfter<Outcome | null>(this.times.callMs, work, null);
      isLate = outcome === null;
      const { text, data } = outcome ?? {
        text: `The ${tool} is slow, and goes on. Do not repeat it: wait tells how it ends.`,
      };
      // Some clients show their model only the structured content, so warnings are then left for `wait`.
      return data ? { content: [{ type: "text", text }], structuredContent: data } : this.#result([text]);
    });
  }

  async #wait({ ids = [], seconds, offset }: WaitInput, server: Server, context: ServerContext): Promise<Result> {
    const { launcher, times } = this;
    const { signal } = context.mcpReq;
    const ms = Math.min(times.callMs, (seconds ?? MAX_CALL_SECONDS) * 1000);
    const endsAt = performance.now() + ms;
    const timeLeft = () => Math.max(0, endsAt - performance.now());
    if (offset && ids.length !== 1) throw new UsageError("With offset, give exactly one id.");
    const isFormClosed = await orAfter(times.graceMs, this.#approvals.takeAnswers(context), false);
    if (ids.length === 0) await waitAtMost(timeLeft(), untilAborted(Promise.all(this.#pending), signal));
    const all = ids.length > 0 ? await this.#sessions.claim(ids) : await this.#sessions.listAgents();
    const agents = ids.length > 0 ? all : all.filter(({ id }) => this.#sessions.mine.has(id));
    if (offset && agents[0]) return this.#result([await launcher.readOutsideAnswer(agents[0].id, offset)]);
    const descendant = agents.find(({ isChild }) => !isChild);
    if (descendant)
      throw new UsageError(`${descendant.id} reports to its own parent. Wait for the ids that start gave you.`);

    const over = new AbortController();
    const overOrCancelled = AbortSignal.any([over.signal, signal]);
    const watches = bySession(agents.filter(({ hasEnded }) => !hasEnded)).map((found) => new Watch(...found));
    const watching = Promise.all(
      watches.map((watch) =>
        watch.run(this.#sessions, overOrCancelled, (requests) => {
          const hasNewRequest = this.#approvals.update(watch.session, requests, server, context);
          if (isFormClosed || hasNewRequest || watch.state?.questions.some(({ isRead }) => !isRead)) over.abort();
        }),
      ),
    );
    try {
      await waitAtMost(timeLeft(), Promise.race([watching, untilAborted(watching, overOrCancelled).catch(() => {})]));
    } finally {
      over.abort();
    }
    await waitAtMost(times.graceMs, watching);

    // Nothing slow may follow, since the reply to a call that is cancelled after this would be lost.
    signal.throwIfAborted();
    const requests = watches.flatMap(
      ({ session, state }) => state?.requests.map((request) => ({ session, request })) ?? [],
    );
    const forms = this.#approvals.asForms(requests, context);
    if (forms) return forms;
    const asking = watches.flatMap(({ state }) => state?.questions.map(({ agent }) => agent) ?? []);
    const mail = await launcher.takeOutsideMail({ ids: agents.map(({ id }) => id), repeats: ids.length > 0, asking });
    const pending =
      this.#pending.size > 0 ? `${count(this.#pending.size, "earlier call")} of yours still in progress.` : "";
    const texts = [
      ...this.#lateOutcomes.splice(0),
      mail,
      this.#approvals.describe(requests),
      ...watches.map(troubleOf),
      pending,
    ];
    if (texts.some(Boolean)) return this.#result(texts);
    const others = all.filter(({ isChild, hasEnded, hasUnreadReport }) => isChild && (!hasEnded || hasUnreadReport));
    return this.#result([
      agents.length > 0 ? "All your agents have ended, and you have had their reports." : "You have started no agents.",
      others.length > 0
        ? `Others that were started in this directory, which you can wait for by id: ${labelsOf(others)}.`
        : "",
    ]);
  }

  #result(texts: readonly string[]): CallToolResult {
    const { warnings } = this.#sessions;
    const warned = clipMiddle([...warnings].map((text) => `Warning: ${text}`).join("\n"), MAX_WARNINGS_LENGTH);
    warnings.clear();
    return { content: [{ type: "text", text: [...texts, warned].filter(Boolean).join("\n\n") }] };
  }
}

function troubleOf({ session, state, isLost }: Watch): string {
  if (isLost) return `The process of session ${session} has ended. The next wait carries on what is left of its work.`;
  if (!state)
    return `Session ${session} has not answered yet. If that lasts, the user can run "covey stop ${session}".`;
  if (!state.suspension) return "";
  return `All work is suspended: ${state.suspension}\nTell the user. Once the cause is gone, wait carries the work on. A budget is raised with "covey -b -r ${session} --recover" and --budget-usd or --budget-tokens.`;
}

/** Clients pass on few of the user's variables, so a key that works in a terminal may be missing here. */
function explain(error: unknown): string {
  const message = messageOf(error);
  if (!/needs a key|no API key/i.test(message)) return message;
  return `${message}\nAn MCP client may not pass your variables on. Run "covey login" in a terminal to save the key, then try again.`;
}
