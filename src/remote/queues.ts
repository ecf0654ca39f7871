// The names of the task queues. Each repository has its own, so a worker never sees a task that it does not serve.
import { hash } from "node:crypto";
import { realpathSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";

const USUAL_PORTS: Record<string, string> = { "ssh:": "22", "git+ssh:": "22", "git:": "9418" };

const withoutSuffix = (path: string) => path.replace(/\/*(\.git)?\/*$/, "");
const onHost = (host: string, path: string) => `${host.toLowerCase()}/${withoutSuffix(path).replace(/^\/+/, "")}`;

function localKey(path: string): string {
  // git also finds a repository whose path is given without its ".git".
  for (const candidate of [path, `${withoutSuffix(path)}.git`]) {
    try {
      return withoutSuffix(realpathSync(candidate));
    } catch {}
  }
  return withoutSuffix(resolve(path));
}

/** The same text for every way to write one repository's URL. */
export function repositoryKey(url: string): string {
  if (url.startsWith("file://")) return localKey(fileURLToPath(url));
  if (/^[a-z][\w+.-]*:\/\//i.test(url) && URL.canParse(url)) {
    const { protocol, hostname, port, host, pathname } = new URL(url);
    return onHost(port === USUAL_PORTS[protocol] ? hostname : host, pathname);
  }
  const [, host, path = ""] = url.match(/^(?:[^/]*@)?(\[[^\]]+\]|[^/:]+):(.*)$/) ?? [];
  return host ? onHost(host, path) : localKey(url);
}

export const repositoryQueue = (taskQueue: string, url: string): string =>
  `${taskQueue}-${hash("sha256", repositoryKey(url)).slice(0, 12)}`;

/** Every worker of a repository answers here, also while its slots are full. */
export const pingQueue = (queue: string): string => `${queue}-ping`;

export const sessionQueue = (taskQueue: string, session: string): string => `${taskQueue}-session-${session}`;

export const workerQueue = (taskQueue: string, identity: string): string => `${taskQueue}-worker-${identity}`;
