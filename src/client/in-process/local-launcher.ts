import type { MailQuery } from "../../contract/outside-parent.ts";
import { KNOWN_PROVIDERS } from "../../model/providers/providers.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { projectDirectory } from "../../session/choose-session.ts";
import { listOutsideAgents, readOutsideAnswer, takeOutsideMail } from "../../session/outside/outside-reader.ts";
import type { SessionClient } from "../session-client.ts";
import type {
  FrontKind,
  OpenOptions,
  ProviderConnection,
  SessionLauncher,
  SessionPage,
  SessionPreview,
} from "../session-launcher.ts";
import { listLiveSessions } from "../socket/live-sessions.ts";
import { withClientErrors } from "./client-errors.ts";

/** The calls of a `SessionLauncher` that need no open session, and so are served in this process wherever sessions run. */
export abstract class LocalLauncher implements SessionLauncher {
  constructor(protected readonly runtime: Runtime) {}

  abstract open(options: OpenOptions, front: FrontKind): Promise<SessionClient>;

  preview({ replaces: _, ...options }: OpenOptions): Promise<SessionPreview> {
    return withClientErrors(() => {
      const { cwd, settings, untrusted, lastMode } = this.runtime.settingsFor(options);
      const { theme, keybindings, notifications } = settings;
      const mode = options.mode ?? settings.permissions.mode;
      return { cwd, theme, keybindings, notifications, untrusted, mode, ...(lastMode && { lastMode }) };
    });
  }

  listSessions(cwd: string) {
    return withClientErrors(() => this.runtime.history.sessionsIn(cwd));
  }

  pageOfSessions(page: SessionPage) {
    return withClientErrors(() => this.runtime.history.pageOfSessions(page));
  }

  listLiveSessions() {
    return withClientErrors(() => listLiveSessions(this.runtime.services));
  }

  listPrompts(cwd: string, limit?: number) {
    return withClientErrors(() => this.runtime.history.promptsIn(cwd, limit));
  }

  trust(cwd: string) {
    return withClientErrors(() => void this.runtime.setTrust(cwd, true));
  }

  async listProviders() {
    return KNOWN_PROVIDERS;
  }

  connect(connection: ProviderConnection) {
    return withClientErrors(() => this.runtime.connect(connection));
  }

  readTrace(cwd: string, id?: string) {
    return withClientErrors(() => this.runtime.readTrace(cwd, id));
  }

  listOutsideAgents(cwd: string) {
    const { services } = this.runtime;
    return withClientErrors(() => listOutsideAgents(services.store, projectDirectory(services, cwd)));
  }

  takeOutsideMail(query: MailQuery) {
    return withClientErrors(() => takeOutsideMail(this.runtime.services.store, query));
  }

  readOutsideAnswer(id: string, offset: number) {
    return withClientErrors(() => readOutsideAnswer(this.runtime.services.store, id, offset));
  }
}
