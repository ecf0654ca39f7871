import { join } from "node:path";
import { prepareChecks } from "../agent/calls/check-call.ts";
import { count } from "../base/text.ts";
import { switchMode } from "../commands/permissions.ts";
import { asSlashCommand, COMMANDS } from "../commands/registry.ts";
import type { PermissionMode } from "../contract/enums.ts";
import type { SessionEvent } from "../contract/events.ts";
import { worktreeCallbacks } from "../environment/moments.ts";
import { ProcessScope } from "../environment/process-scope.ts";
import type { ActiveSession } from "../extension-host/active-session.ts";
import { broadcaster } from "../extension-host/extensions.ts";
import { checkNesting, DEPTH_VARIABLE } from "../process/nesting.ts";
import { SecretFiles } from "../secrets/secret-files.ts";
import { chooseSession } from "../session/choose-session.ts";
import { PromptQueue } from "../session/prompt-queue.ts";
import { restrictionsIn } from "../session/restrictions.ts";
import { Session } from "../session/session.ts";
import { SessionLease } from "../session/session-lease.ts";
import type { SessionOptions } from "../session/session-options.ts";
import { userDialogs } from "../session/user-dialogs.ts";
import { type AgentRecord, isInterrupted } from "../store/agents.ts";
import type { FailureWatch } from "../store/database.ts";
import { listAgents } from "../tree/stored-agents.ts";
import { chooseBranch } from "../workspace/branch/choose-branch.ts";
import type { SessionBranch } from "../workspace/branch/session-branch.ts";
import { gitTrustOf } from "../workspace/git/repository-guard.ts";
import { Workspace } from "../workspace/workspace.ts";
import type { Services } from "./services.ts";
import { setUp } from "./setup.ts";
import { wireAttachments } from "./wire-attachments.ts";
import { wireCommands } from "./wire-commands.ts";
import { withMarkdownCommands } from "./wire-markdown-commands.ts";
import { wireTree } from "./wire-tree.ts";
import { noSession, trustOf } from "./without-session.ts";

/**
 * Opens a session. The options and settings are validated before anything is stored, and before the session that this
 * one replaces is closed.
 */
export async function openSession(services: Services, options: SessionOptions): Promise<Session> {
  // The session's lease ends the watch when the session closes.
  const storeWatch = services.store.watchForFailure();
  try {
    return await open({ ...services, storeWatch }, options);
  } catch (error) {
    storeWatch.end();
    // If the store has failed, any other error only followed from that.
    throw storeWatch.signal.reason ?? error;
  }
}

async function open(services: Services & { storeWatch: FailureWatch }, options: SessionOptions): Promise<Session> {
  const { store, secrets, newId } = services;
  const depth = checkNesting(services.env, { isThorough: options.isForOutsideParent });
  const env = { ...services.env, [DEPTH_VARIABLE]: String(depth) };
  const record = chooseSession({ ...services, newId: () => services.hosting?.session ?? newId() }, options);
  const secretFiles = new SecretFiles(secrets, record.cwd, services.userHome, services.env);
  let broadcast: (event: SessionEvent) => void = () => {};
  function emit(event: SessionEvent): void {
    const shown = secrets.redactValue(event);
    options.onEvent?.(shown);
    broadcast(shown);
  }
  // A failure of the store is reported once, as an error, and not also by each step that it made fail.
  const warn = (text: string) => void (services.storeWatch.signal.aborted || emit({ type: "warning", text }));
  const scope = options.replaces?.scope ?? new ProcessScope(options.scopeId ?? newId(), env);
  const closing = new AbortController();
  options.stopOpening?.addEventListener("abort", () => closing.abort(options.stopOpening?.reason));
  let activeSession: ActiveSession | undefined;
  const context = {
    ...services,
    scope,
    secretFiles,
    closed: closing.signal,
    activeSession: () => activeSession ?? noSession(),
    warn,
    emit,
  };

  const setup = await setUp(record, options, context);
  broadcast = broadcaster(setup.extensions, warn);
  const chosenBranch = await chooseBranch({ ...services, settings: setup.catalog.settings }, record, {
    name: options.branch,
    replaces: options.replaces?.id,
    trust: gitTrustOf(setup.project.isTrusted, setup.authority.mode),
  });
  if (chosenBranch) setup.main.cwd = join(chosenBranch.root, chosenBranch.subfolder);
  let branch: SessionBranch | null = null;
  const lease = new SessionLease(
    services,
    {
      ...record,
      choices: {
        ...record.choices,
        budget: setup.budget,
        restrictions: restrictionsIn(setup.loaded.chosen),
        branch: chosenBranch?.id,
      },
    },
    scope.id,
  );
  try {
    await options.replaces?.handOver();
    scope.sessions.add(record.id);
    const { settings } = setup.catalog;
    const trust = trustOf(store, setup.project);
    const dialogs = userDialogs(options, secrets);
    const commandWiring = wireCommands(services, {
      ...{ settings, dialogs, warn, executor: setup.executor, processes: scope.processes, scratch: lease.scratch },
      projectRoot: trust.projectRoot,
      emit,
      mode: () => setup.authority.mode,
      isProjectTrusted: () => trust.isTrusted(trust.projectRoot),
    });
    const workspace = new Workspace({
      ...context,
      ...worktreeCallbacks(setup.moments),
      env: { ...env, [DEPTH_VARIABLE]: String(depth + 1), TMPDIR: lease.scratch },
      processes: scope.processes,
      exec: commandWiring.exec,
      settings,
      ...trust,
      mode: () => setup.authority.mode,
    });
    branch = chosenBranch && (await workspace.openBranch({ ...chosenBranch, session: record.id }, closing.signal));
    await workspace.recover();
    services.storeWatch.signal.throwIfAborted();
    const setMode = (mode: PermissionMode) => switchMode({ authority: setup.authority, lease }, mode);
    const parts = wireTree(setup, { ...commandWiring, workspace, dialogs, setMode }, options, { ...context, branch });
    services.hosting?.onWired({ ...parts, workspace, preloadKey: setup.preloadKey });
    await commandWiring.guards.protection.recover();
    await parts.checkpoints.recover();
    workspace.prepareSoon(parts.tree.main.spec.cwd, () => {
      prepareChecks(setup.catalog.tools);
      return secretFiles.prepare();
    });
    const rememberMode = () => lease.remember({ mode: parts.authority.mode });
    async function prepare(prompt: string): Promise<void> {
      secretFiles.searchAgain();
      // Loads the model's API key first, so that it is redacted if the prompt contains it.
      await setup.preloadKey(parts.tree.main.spec.driver.model);
      if (!closing.signal.aborted) rememberMode();
      if (parts.tree.isQuiet) await branch?.begin(prompt, { isCommand: false });
    }
    const attach = wireAttachments(parts, context);
    const promptQueue = new PromptQueue({ ...parts, closed: closing.signal, prepare, attach });
    const { front } = options;
    activeSession = {
      ...context,
      ...parts,
      promptQueue,
      front,
      rememberMode,
      isAttended: options.isAttended ?? (() => options.confirm !== undefined),
    };
    emit({ type: "session", session: record.id, agent: parts.tree.main.id, model: setup.model, cwd: setup.main.cwd });

    const interrupted = store.agents.unendedIn(record.id).filter(isInterrupted);
    const hasUnfinished = interrupted.length > 0 || lease.followsCrash;
    if (hasUnfinished && !options.isHeadless && !options.isForOutsideParent)
      warn(describeUnfinished(interrupted, options));
    const mode = options.mode ?? (record.choices.mode as PermissionMode | undefined) ?? parts.authority.mode;
    await promptQueue.begin(options.resume ? "resume" : options.replaces ? "clear" : "startup");

    const { preloadKey, offeredModels } = setup;
    const commands = [...COMMANDS, ...setup.extensions.commands.map(asSlashCommand)].sort((a, b) =>
      a.name < b.name ? -1 : 1,
    );
    const sessionParts = {
      session: record.id,
      front,
      onNotification: options.onNotification,
      lease,
      secrets,
      userHome: services.userHome,
      sandbox: commandWiring.sandbox,
      branch,
      closing,
      storeFailure: services.storeWatch.signal,
      emit,
      preloadKey,
      offeredModels,
      promptQueue,
      commands: withMarkdownCommands(commands, setup, { ...parts, promptQueue }, context),
    };
    // A budget or an outage may have suspended the main agent alone.
    const isRecoverable = hasUnfinished || store.sessions.lastEndingOf(record.id)?.recoverable;
    return new Session(scope, { ...parts, ...sessionParts, loaded: setup.loaded }, isRecoverable ? { mode } : null);
  } catch (error) {
    await branch?.close();
    lease.release();
    throw error;
  }
}

function describeUnfinished(interrupted: readonly AgentRecord[], { isForRecovery }: SessionOptions): string {
  const advice = isForRecovery ? "Carrying" : '"--recover" or "/agents recover" carries';
  return interrupted.length > 0
    ? `${count(interrupted.length, "agent")} did not finish. ${advice} them on.\n${listAgents(interrupted)}`
    : `This session was not closed cleanly last time. ${advice} its work on.`;
}
