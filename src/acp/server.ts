import { realpathSync } from "node:fs";
import type { Readable, Writable } from "node:stream";
import { setImmediate } from "node:timers/promises";
import type { InitializeResponse, ListSessionsResponse } from "@agentclientprotocol/sdk";
import { KeyedMutex, waitAtMost } from "../base/async.ts";
import { oneLine } from "../base/text.ts";
import { tryStat } from "../base/try-stat.ts";
import { VERSION } from "../base/version.ts";
import { isErrorOfKind } from "../client/errors.ts";
import type { OpenOptions, SessionLauncher } from "../client/session-launcher.ts";
import type { PermissionMode } from "../contract/enums.ts";
import { isStricter } from "./config.ts";
import { EditorSession } from "./editor-session.ts";
import { AcpError, CODES, LOG_IN_ADVICE } from "./errors.ts";
import { serverSettingsOf } from "./mcp-servers.ts";
import { openSession } from "./open-session.ts";
import { confirmInForm } from "./opening-requests.ts";
import { type Capabilities, type Method, type Params, parseParams } from "./params.ts";
import { type IncomingCall, Wire } from "./wire.ts";

const PROTOCOL_VERSION = 1;
const LOG_IN = "covey-login";
const PAGE_SIZE = 50;
const MAX_TITLE_LENGTH = 100;
/** Each open session has a process. */
const MAX_SESSIONS = 100;
const LEAVE_WAIT_MS = 5000;

type Methods = { [Name in Method]: (params: Params<Name>, call: IncomingCall) => unknown };

/** The Agent Client Protocol for one editor, over any number of sessions. */
export class AcpServer {
  readonly #wire: Wire;
  readonly #sessions = new Map<string, { session: EditorSession; options: OpenOptions }>();
  readonly #opening = new KeyedMutex();
  readonly #goingOn: string[] = [];
  readonly #never = new AbortController().signal;
  #capabilities: Capabilities = {};
  #openingCount = 0;
  #hasLeft = false;

  readonly #methods: Methods = {
    initialize: ({ clientCapabilities }) => this.#initialize(clientCapabilities ?? {}),
    authenticate({ methodId }) {
      // Each session's process reads the saved keys anew, so the next `session/new` is the check.
      if (methodId !== LOG_IN) throw new AcpError(CODES.params, `There is no such method. ${LOG_IN_ADVICE}`);
    },
    "session/new": async (params, call) => {
      const session = await this.#open(this.#optionsFor(params), call);
      call.afterAnswer(() => session.follow());
      return { sessionId: session.id, ...session.pickers };
    },
    "session/load": (params, call) => this.#reopen(params, call, { replays: true }),
    "session/resume": (params, call) => this.#reopen(params, call, { replays: false }),
    "session/list": (params) => this.#list(params),
    "session/close": async ({ sessionId }) => {
      const { session } = this.#entryOf(sessionId);
      this.#sessions.delete(sessionId);
      await this.#opening.run(this.#never, () => session.close(), sessionId);
    },
    "session/cancel": async ({ sessionId }) => {
      const [id = "", child] = sessionId.split("/");
      // A prompt may be opening the session again.
      if (this.#entryOf(id).session.hasEnded) await this.#opening.run(this.#never, () => setImmediate(), id);
      const { session } = this.#entryOf(id);
      return child ? session.stopChild(child) : session.cancel();
    },
    "session/prompt": ({ sessionId, prompt }, call) =>
      this.#withSession(sessionId, call, (session) => session.prompt(prompt, call.signal)),
    "session/set_mode": ({ sessionId, modeId }, call) =>
      this.#withSession(sessionId, call, (session) => session.setOption("mode", modeId)),
    "session/set_config_option": ({ sessionId, configId, value }, call) =>
      this.#withSession(sessionId, call, async (session) => {
        await session.setOption(configId, value);
        return { configOptions: session.pickers.configOptions };
      }),
  };

  /** `flags` apply to every session. */
  constructor(
    private readonly launcher: SessionLauncher,
    private readonly flags: Omit<OpenOptions, "cwd">,
    output: Writable,
  ) {
    this.#wire = new Wire(output);
  }

  /** Serves until the input closes or `stopped` resolves. Resolves with the ids of the sessions that go on. */
  async serve(input: Readable, stopped: Promise<void>): Promise<string[]> {
    const handle = (call: IncomingCall) => {
      const params = parseParams(call.method, call.params);
      return this.#methods[call.method as Method](params as never, call);
    };
    await Promise.race([this.#wire.read(input, handle).catch(() => {}), stopped]);
    this.#hasLeft = true;
    const leaving = [...this.#sessions.values()].map(async ({ session }) => {
      if (await session.leave()) this.#goingOn.push(session.id);
    });
    await waitAtMost(LEAVE_WAIT_MS, Promise.all([...leaving, this.#wire.untilAnswered()]));
    return this.#goingOn;
  }

  #initialize(capabilities: Capabilities): InitializeResponse {
    this.#capabilities = capabilities;
    const logIn = { id: LOG_IN, name: "Save an API key", description: LOG_IN_ADVICE };
    return {
      protocolVersion: PROTOCOL_VERSION,
      agentInfo: { name: "covey", title: "Covey", version: VERSION },
      agentCapabilities: {
        loadSession: true,
        promptCapabilities: { image: true, embeddedContext: true },
        mcpCapabilities: { http: true, sse: true },
        sessionCapabilities: { list: {}, resume: {}, close: {} },
      },
      authMethods: [capabilities.auth?.terminal ? { ...logIn, type: "terminal", args: ["--login"] } : logIn],
    };
  }

  #optionsFor({ cwd, mcpServers }: Params<"session/new">): OpenOptions {
    if (!isDirectory(cwd)) throw new AcpError(CODES.params, `${cwd} is not a directory.`);
    return { ...this.flags, cwd, mcpServers: serverSettingsOf(mcpServers) };
  }

  /** A session that is open here already is joined anew before it is left, so that its work goes on meanwhile. */
  async #open(options: OpenOptions, { id }: IncomingCall): Promise<EditorSession> {
    const live = [...this.#sessions.values()].filter(({ session }) => !session.hasEnded);
    if (live.length + this.#openingCount >= MAX_SESSIONS)
      throw new AcpError(CODES.failed, `${MAX_SESSIONS} sessions are open already. Close one of them.`);
    this.#openingCount++;
    const isOwn = this.#sessions.get(String(options.resume))?.session.isOwn ?? false;
    const confirm =
      this.#capabilities.elicitation?.form && id !== undefined ? confirmInForm(this.#wire, id) : undefined;
    const opened = await openSession(this.launcher, options, { isOwn, confirm }).finally(() => this.#openingCount--);
    const session = new EditorSession(this.#wire, this.#capabilities, opened);
    const earlier = this.#sessions.get(session.id);
    this.#sessions.set(session.id, { session, options });
    await earlier?.session.leave();
    if (this.#hasLeft) await session.leave();
    return session;
  }

  #reopen(params: Params<"session/load">, call: IncomingCall, { replays }: { replays: boolean }) {
    const { sessionId } = params;
    const reopen = async () => {
      const options = resuming(this.#optionsFor(params), sessionId);
      options.mode = (await this.#stricterModeOf(sessionId, params.cwd)) ?? options.mode;
      const { session: earlier } = this.#sessions.get(sessionId) ?? {};
      const session = await this.#open(earlier ? keepingChoices(options, earlier) : options, call);
      if (session.id !== sessionId) {
        this.#sessions.delete(session.id);
        await session.leave();
        throw new AcpError(CODES.notFound, `Give the session's whole id, ${session.id}.`);
      }
      call.afterAnswer(() => session.follow());
      if (replays) await session.replay();
      return session.pickers;
    };
    return this.#opening.run(this.#never, reopen, sessionId);
  }

  /**
   * The stored session's last mode, if that allows less than a new session's. Editors reopen sessions unasked, which
   * must not undo the user's choice. Throws unless the session is stored for that directory.
   */
  async #stricterModeOf(id: string, cwd: string): Promise<PermissionMode | undefined> {
    // Faulty settings are not read as a missing session.
    const { mode } = await this.launcher.preview({ ...this.flags, cwd });
    const stored = await this.launcher.preview({ cwd, resume: id }).catch((error) => {
      throw isErrorOfKind(error, "usage") ? new AcpError(CODES.notFound, error.message) : error;
    });
    if (stored.cwd !== realpathSync(cwd))
      throw new AcpError(CODES.params, `Session ${id} belongs to ${stored.cwd}. Open it from there.`);
    return stored.lastMode && isStricter(stored.lastMode, mode) ? stored.lastMode : undefined;
  }

  #entryOf(id: string) {
    const entry = this.#sessions.get(id);
    if (entry) return entry;
    throw new AcpError(CODES.notFound, `Session ${id} is not open here. Load or resume it first.`);
  }

  /** A session whose process has ended is opened again. Otherwise `work` starts at once, ahead of a later cancel. */
  async #withSession<T>(id: string, call: IncomingCall, work: (session: EditorSession) => Promise<T>): Promise<T> {
    const { session } = this.#entryOf(id);
    if (!session.hasEnded) return work(session);
    const revive = async () => {
      const { session: ended, options } = this.#entryOf(id);
      if (!ended.hasEnded) return ended;
      const revived = await this.#open(keepingChoices(resuming(options, id), ended), call);
      revived.follow();
      return revived;
    };
    return work(await this.#opening.run(this.#never, revive, id));
  }

  async #list({ cwd, cursor }: Params<"session/list">): Promise<ListSessionsResponse> {
    const [usedAt, id] = cursor?.split(":") ?? [];
    const after = id ? { usedAt: Number(usedAt), id } : undefined;
    const found = await this.launcher.pageOfSessions({ cwd: cwd ?? undefined, after, limit: PAGE_SIZE + 1 });
    const last = found.length > PAGE_SIZE ? found[PAGE_SIZE - 1] : undefined;
    const sessions = found.slice(0, PAGE_SIZE).map((session) => ({
      sessionId: session.id,
      cwd: cwd ?? session.cwd,
      title: oneLine(session.firstPrompt, MAX_TITLE_LENGTH),
      updatedAt: new Date(session.usedAt).toISOString(),
    }));
    return { sessions, ...(last && { nextCursor: `${last.usedAt}:${last.id}` }) };
  }
}

/** A session keeps the role and the branch that it started with. */
const resuming = (options: OpenOptions, resume: string): OpenOptions => ({
  ...options,
  resume,
  role: undefined,
  branch: undefined,
});

/** What the user has chosen since overrides the flags. The store has all of that but the mode. */
const keepingChoices = (options: OpenOptions, { config }: EditorSession): OpenOptions => ({
  ...options,
  mode: config.mode,
  model: undefined,
  effort: undefined,
  budget: undefined,
});

const isDirectory = (path: string): boolean => tryStat(path)?.isDirectory() === true;
