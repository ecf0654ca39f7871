// The package's public API. Everything exported here must keep working in every later release.
import type { Changes, UndoOptions, UndoResult } from "../contract/changes.ts";
import type { Extension } from "../contract/host.ts";
import type { Answerers, RunResult, SessionChoices } from "../contract/sessions.ts";
import { BUILT_IN } from "../extensions/built-in.ts";
import { Runtime } from "../runtime/runtime.ts";
import type { Session } from "../session/session.ts";
import { checkAgentReference, checkCoveyOptions, sessionOptionsFrom, undoOptionsFrom } from "./options.ts";

export type { SessionEvent } from "../contract/events.ts";
export type { Proof } from "../contract/proof.ts";
export type { Changes, RunResult, UndoOptions, UndoResult };

export interface CoveyOptions {
  /** The user directory. By default `$COVEY_HOME`, or else `~/.covey`. */
  home?: string;
  /** By default `covey.db` in the user directory. */
  database?: string;
  /** The environment variables, which supply the API keys and which commands inherit. By default `process.env`. */
  env?: Record<string, string | undefined>;
  /** Extensions by name, loaded in addition to the built-in and installed ones. */
  extensions?: Record<string, Extension>;
}

export interface SessionOptions extends SessionChoices, Answerers {
  /** The working directory. By default `process.cwd()`. */
  cwd?: string;
}

export interface CoveySession {
  readonly id: string;
  /** Takes a prompt or a slash command, and resolves when the whole tree is quiet. During a turn, a prompt steers it. */
  run(text: string): Promise<RunResult>;
  /** Carries on what a crash, a budget, a quota or an outage interrupted. */
  recover(): Promise<RunResult>;
  /** Runs a slash command at once, even during a turn, and resolves with its text. */
  command(line: string): Promise<string>;
  /** What the session's agents have changed, or one agent and its descendants, as `/diff` shows it. */
  changes(agent?: string): Promise<Changes>;
  /** Takes back the last prompt's changes, or an agent's. If it rejects, no file has changed. */
  undo(options?: UndoOptions): Promise<UndoResult>;
  /** Restores what was last taken back. */
  redo(): Promise<UndoResult>;
  /** Ends the main agent's turn. Returns the prompts that it had not read. */
  interrupt(): string[];
  /** Stops the session's agents and their processes. The `Covey` stays open. */
  close(): Promise<void>;
}

/** An instance of Covey. Instances share no state, and each can have any number of sessions open. */
export interface Covey {
  openSession(options?: SessionOptions): Promise<CoveySession>;
  /** Opens a session, runs the prompt, and closes the session. */
  run(prompt: string, options?: SessionOptions): Promise<RunResult>;
  /** Closes the sessions that are still open, and then the database. */
  close(): Promise<void>;
}

export async function createCovey(options: CoveyOptions = {}): Promise<Covey> {
  checkCoveyOptions(options);
  const { home, database, env = process.env, extensions } = options;
  const runtime = await Runtime.open({
    home,
    database,
    env: { ...env },
    extensions: { builtIn: BUILT_IN, given: extensions },
  });
  const sessions = new Set<Promise<Session>>();
  let closed: Promise<void> | undefined;

  async function openSession(options: SessionOptions = {}): Promise<CoveySession> {
    if (closed) throw new Error("This Covey is closed.");
    const opening = runtime.openSession(sessionOptionsFrom(options));
    sessions.add(opening);
    const session = await opening;
    const whileOpen = async <T>(work: () => Promise<T>) =>
      session.signal.aborted ? Promise.reject(new Error("This session is closed.")) : work();
    return {
      id: session.id,
      run: (text) => whileOpen(() => session.run(text)),
      recover: () => whileOpen(() => session.run("", { recover: true })),
      command: (line) => whileOpen(() => session.command(line)),
      changes: (agent) => whileOpen(() => session.changes(checkAgentReference(agent))),
      undo: (options = {}) => whileOpen(() => session.undo(undoOptionsFrom(options))),
      redo: () => whileOpen(() => session.redo()),
      interrupt: () => session.interrupt(),
      close: () => session.close().finally(() => sessions.delete(opening)),
    };
  }

  async function closeAll(): Promise<void> {
    const closings = [...sessions].map((opening) =>
      opening.then(
        (session) => session.close(),
        () => {},
      ),
    );
    await Promise.allSettled(closings);
    await runtime.close();
    await Promise.all(closings);
  }

  return {
    openSession,
    async run(prompt, options) {
      const session = await openSession(options);
      return session.run(prompt).finally(() => session.close());
    },
    close() {
      closed ??= closeAll();
      return closed;
    },
  };
}
