// What a front needs before it has a session. As in `SessionClient`, calls are asynchronous and carry plain data.
import type { Usage } from "../base/usage.ts";
import type { PermissionMode } from "../contract/enums.ts";
import type { HostSettings } from "../contract/host.ts";
import type { Keybindings } from "../contract/keybindings.ts";
import type { MailQuery, OutsideAgent } from "../contract/outside-parent.ts";
import type { SessionChoices } from "../contract/sessions.ts";
import type { Trace } from "../contract/trace.ts";
import type { RequestSummary } from "./requests.ts";
import type { SessionClient, SessionSummary } from "./session-client.ts";

export interface SessionLauncher {
  /**
   * Resolves as soon as the session has begun to open. `SessionClient.opened` tells how that ends. A launcher that can
   * reach other processes attaches to a session that is open already, and then ignores `replaces`.
   */
  open(options: OpenOptions, front: FrontKind): Promise<SessionClient>;
  /** Reads the settings that the session would be opened with. Rejects if they, or the options, are wrong. */
  preview(options: OpenOptions): Promise<SessionPreview>;
  /** Newest first. */
  listSessions(cwd: string): Promise<StoredSession[]>;
  /** Newest first, from the one that follows `after`. Without `cwd`, those of every directory. */
  pageOfSessions(page: SessionPage): Promise<(StoredSession & { cwd: string })[]>;
  /** The sessions of every directory that have a live process or interrupted work, most recently used first. */
  listLiveSessions(): Promise<ListedSession[]>;
  /** The prompts of the directory's earlier sessions, newest first. */
  listPrompts(cwd: string, limit?: number): Promise<string[]>;
  /** Trusts the project that holds `cwd` from now on. */
  trust(cwd: string): Promise<void>;
  /** The providers that need no settings. */
  listProviders(): Promise<KnownProvider[]>;
  connect(connection: ProviderConnection): Promise<void>;
  /** The trace of the session whose id starts with `id`, or else of the directory's newest session. */
  readTrace(cwd: string, id?: string): Promise<Trace>;
  /** The agents that `SessionClient.startAsParent` has started in the directory, and their descendants, oldest first. */
  listOutsideAgents(cwd: string): Promise<OutsideAgent[]>;
  /** Their mail and progress, as text for a model. The mail counts as read from then on. */
  takeOutsideMail(query: MailQuery): Promise<string>;
  /** A page of the answer of one that has ended. */
  readOutsideAnswer(id: string, offset: number): Promise<string>;
}

/** An `unattended` front gets no requests. A `program` answers requests. A `terminal` also shows views and pickers. */
export type FrontKind = "unattended" | "program" | "terminal";

export interface OpenOptions extends Omit<SessionChoices, "onEvent"> {
  cwd: string;
  /** The id of an open session, which is closed once the new one is sure to open. */
  replaces?: string;
  /** The options were made from another session, so they change nothing in a session that is open already. */
  isSwitch?: boolean;
  /** Unless `mode` is set, the session gets the mode of the work that was interrupted. */
  isForRecovery?: boolean;
  /** The session is reopened only for a command that calls no model, so it needs no API key. */
  isWithoutModel?: boolean;
  /** The front will call `startAsParent` or `recoverAsParent`. */
  isForOutsideParent?: boolean;
  teammateMode?: "in-process" | "tmux";
  /** The user's own servers for this session, on top of the settings. They are not stored. */
  mcpServers?: HostSettings["mcpServers"];
}

export interface SessionPreview {
  /** A resumed session has its own directory. */
  cwd: string;
  mode: PermissionMode;
  /** The mode in which a resumed session last was. Opening it does not restore that. */
  lastMode?: PermissionMode;
  theme: "auto" | "dark" | "light";
  keybindings: Keybindings;
  notifications: boolean;
  /** The project's files that are ignored, wholly or in part, until the project is trusted. */
  untrusted: { source: string; text: string; ignored: string[] }[];
}

export interface StoredSession {
  id: string;
  usedAt: number;
  firstPrompt: string;
}

export interface SessionPage {
  cwd?: string;
  after?: { usedAt: number; id: string };
  limit: number;
}

export interface ListedSession {
  session: string;
  cwd: string;
  /** Its first prompt, on one line. */
  title: string;
  state: "working" | "waiting" | "idle" | "interrupted";
  /** `null` if no process answers for the session. */
  pid: number | null;
  usage: Usage;
  requests: RequestSummary[];
  /** In milliseconds since 1970. */
  startedAt: number;
}

export interface KnownProvider {
  name: string;
  /** The environment variable for its key. Absent if the provider needs no key. */
  keyVariable?: string;
}

/** A key for a provider, or the model of a provider that needs no key. */
export type ProviderConnection = { keyVariable: string; key: string; isSaved: boolean } | { model: string };

/**
 * The options for a switch from `current` to the session with that id, or without an id to a new session.
 * `flags` are the options that the front was started with.
 */
export function optionsForSwitch(flags: OpenOptions, current: SessionSummary, id: string | undefined): OpenOptions {
  const { role, effort, model: _, branch: __, ...shared } = flags;
  const { model, mode } = current.totals;
  const choices = id ? { resume: id } : { resume: false, model, role, effort, branch: current.branch?.name };
  const cwd = current.branch?.startedIn ?? current.cwd;
  return { ...shared, ...choices, mode, cwd, isForRecovery: false, isSwitch: true, replaces: current.id };
}
