// Wires a worker: its settings, a warm clone of each repository, and the transport that brings their tasks.
import { join } from "node:path";
import { Processes } from "../process/processes.ts";
import { repositoryKey } from "../remote/queues.ts";
import { installRuntime, serveTasks } from "../remote/serve-tasks.ts";
import { Server } from "../remote/server.ts";
import type { ServedRepository } from "../remote/task-runner.ts";
import { loadWorkerPackage } from "../remote/worker-package.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { guardSecrets } from "../runtime/without-session.ts";
import { loadSettings } from "../settings/load.ts";
import { runTurn } from "./run-turn.ts";
import { WarmClone } from "./warm-clone.ts";

interface WorkerOptions extends Pick<Parameters<typeof serveTasks>[0], "slots" | "log" | "drain" | "leave"> {
  urls: string[];
  flags: Parameters<typeof runTurn>[1]["flags"];
}

/** Resolves when the worker has drained. */
export async function runWorker(runtime: Runtime, { urls, flags, ...options }: WorkerOptions): Promise<void> {
  const { services } = runtime;
  const { home, userHome, env } = services;
  // The directory that a worker is started in is not its project, so this names a folder that holds no settings.
  const noProject = { projectRoot: join(home, "no-project"), trusted: false };
  const { settings, warnings } = loadSettings({ home, userHome, ...noProject, extra: flags.settings });
  guardSecrets(services, settings, new Processes(services.newId(), env));
  for (const warning of warnings) options.log(warning);
  const temporal = await loadWorkerPackage();
  const server = new Server(settings.remote, env);
  try {
    const repositories: ServedRepository[] = [];
    for (const url of new Map(urls.map((each) => [repositoryKey(each), each])).values()) {
      const clone = await WarmClone.open(url, runtime, options.drain);
      repositories.push({ url: clone.repository, run: (attempt) => runTurn(attempt, { runtime, clone, flags }) });
    }
    installRuntime(temporal, options.log);
    const redact = (text: string) => services.secrets.redactError(text);
    await serveTasks({ server, temporal, repositories, redact, ...options });
  } catch (error) {
    // A signal may have cut a clone short.
    if (!options.drain.aborted) throw error;
  } finally {
    await server.close();
  }
}
