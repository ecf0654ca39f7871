import { isErrorOfKind } from "../client/errors.ts";
import type { SessionClient, Snapshot } from "../client/session-client.ts";
import type { OpenOptions, SessionLauncher } from "../client/session-launcher.ts";
import type { Config } from "./config.ts";
import { authRequired } from "./errors.ts";
import { type Confirm, OpeningRequests } from "./opening-requests.ts";

export interface OpenedSession {
  client: SessionClient;
  snapshot: Snapshot;
  /** What the session warned of as it opened. */
  warnings: string[];
  /** The editor's spelling of the directory. */
  cwd: string;
  /** Whether it was running already, and not for this editor. */
  isForeign: boolean;
  config: Config;
  models: string[];
}

/** It opens as for a terminal, so that plans are put to the user, and `covey attach` can join it. */
export async function openSession(
  launcher: SessionLauncher,
  options: OpenOptions,
  { isOwn, confirm }: { isOwn: boolean; confirm?: Confirm },
): Promise<OpenedSession> {
  const client = await launcher.open(options, "terminal");
  try {
    const isAttached = await client.isAttached();
    const warnings: string[] = [];
    const requests = new OpeningRequests(client, confirm, (text) => warnings.push(text));
    if (!isAttached) await untilOpen(client, warnings, requests).finally(() => requests.withdraw());
    const keyProblem = isAttached ? null : await client.checkKey();
    if (keyProblem) throw authRequired(keyProblem);
    const [models, effort, absence] = await Promise.all([client.listModels(), client.effort(), client.arrive()]);
    const snapshot = await client.snapshot();
    if (absence) warnings.push(absence);
    if (snapshot.unfinished && !isAttached && !warnings.some((text) => text.includes("/agents recover")))
      warnings.push('This session has interrupted work. "/agents recover" carries it on.');
    const isForeign = isAttached && !isOwn;
    if (isForeign && Object.keys(options.mcpServers ?? {}).length > 0)
      warnings.push("The session was running already, so it keeps the MCP servers that it started with.");
    const { mode, model } = snapshot.totals;
    return { client, snapshot, warnings, cwd: options.cwd, isForeign, config: { mode, model, effort }, models };
  } catch (error) {
    await leave(client);
    throw error;
  }
}

/** Resolves with whether the session goes on. */
export const leave = (client: SessionClient): Promise<boolean> =>
  client
    .detach()
    .catch(() => false)
    .finally(() => client.disconnect());

/** Collects the session's warnings, and passes its requests on, until it is open. */
async function untilOpen(client: SessionClient, warnings: string[], requests: OpeningRequests): Promise<void> {
  const lastNumber = client.opened().then(() => client.latestEventNumber());
  let last = Number.POSITIVE_INFINITY;
  for (let after = 0; after < last; ) {
    const next = client.events(after).catch((error) => (isErrorOfKind(error, "lagged") ? [] : Promise.reject(error)));
    const news = await (Number.isFinite(last) ? next : Promise.race([next, lastNumber]));
    if (typeof news === "number") last = news;
    else if (news.length === 0) break;
    for (const update of typeof news === "number" ? [] : news) {
      after++;
      if (update.type === "session" && update.event.type === "warning") warnings.push(update.event.text);
      if (update.type === "request") requests.open(update.request);
    }
  }
  await lastNumber;
}
