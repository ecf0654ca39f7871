import { randomId } from "../base/ids.ts";
import { userDirectoryOf } from "../base/user-directory.ts";
import type { Connection } from "../client/socket/connection.ts";
import { startSessionProcess } from "../client/socket/session-process.ts";
import { SocketLauncher } from "../client/socket/socket-launcher.ts";
import { BUILT_IN } from "../extensions/built-in.ts";
import { createTeams } from "../extensions/teams/index.ts";
import { Runtime } from "../runtime/runtime.ts";
import { SessionServer } from "../server/session-server.ts";
import { tuneV8 } from "./tune-v8.ts";

/** Opens the runtime in the user's directory with this process's environment, runs `work`, and closes the runtime. */
export async function withRuntime<T>(work: (runtime: Runtime) => T | Promise<T>, builtIn = BUILT_IN): Promise<T> {
  const runtime = await Runtime.open({ env: process.env, extensions: { builtIn }, onAgentStart: tuneV8 });
  function onUncaught(error: unknown): void {
    if (runtime.reportIfFromExtension(error)) return;
    // Rethrows the error without this listener, so that Node ends the process as usual.
    process.off("uncaughtException", onUncaught);
    process.nextTick(() => {
      throw error;
    });
  }
  process.on("uncaughtException", onUncaught);
  try {
    return await work(runtime);
  } finally {
    process.off("uncaughtException", onUncaught);
    // Not `runtime.close`: the exit that follows closes hundreds of idle connections sooner than Node does.
    runtime.services.store.close();
  }
}

/**
 * As `withRuntime`, for a process that holds a session. Other commands reach that session through `server`. Without a
 * `scopeId`, `work` itself opens and closes the session.
 */
export function withServer<T>(
  { scopeId }: { scopeId?: string },
  work: (server: SessionServer, runtime: Runtime) => Promise<T>,
): Promise<T> {
  let isListening = false;
  const builtIn = { ...BUILT_IN, teams: createTeams(() => isListening) };
  return withRuntime(async (runtime) => {
    const server = new SessionServer(runtime, scopeId ?? randomId(), { hasOwnFront: !scopeId });
    // Print mode and RPC work without the socket, so they may run where none can be made.
    isListening = await server.listen().then(
      () => true,
      (error) => (scopeId ? Promise.reject(error) : false),
    );
    try {
      return await work(server, runtime);
    } finally {
      await server.lifetime.untilClientsLeave();
      server.close();
    }
  }, builtIn);
}

/**
 * As `withRuntime`, for a command that is a client of sessions in other processes. The first session that it opens takes
 * the `spare` process.
 */
export function withSocketLauncher<T>(
  work: (launcher: SocketLauncher, runtime: Runtime) => Promise<T>,
  spare?: Connection,
): Promise<T> {
  const spares = spare ? [spare] : [];
  return withRuntime((runtime) =>
    work(new SocketLauncher(runtime, () => spares.pop() ?? startSessionProcess(runtime.home, process.env)), runtime),
  );
}

/** Starts a new session's process early, so that it loads while this one does. If it is never used, it exits with this one. */
export function startSpareProcess(): Connection | undefined {
  try {
    return startSessionProcess(userDirectoryOf(process.env), process.env);
  } catch {
    // Opening the runtime says what is wrong with the user directory.
    return undefined;
  }
}
