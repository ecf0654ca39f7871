// The names of parcels' refs. A name holds the time of sending, so that a sweep need not fetch anything.
import { DAY_MS } from "../../base/clock.ts";
import { digestOf } from "../locks.ts";
import type { ParcelRef } from "./parcel.ts";

export const PARCEL_REFS = "refs/covey/parcels/";

/** Longer than a task can wait to be joined. */
const STALE_AFTER_MS = 7 * DAY_MS;

const PARCEL_REF = /^refs\/covey\/parcels\/[\w-]+\/[\w-]+\/[\w-]+-(\d+)\/(?:task|result-\d+)$/;

const asPart = (text: string) => (/^[\w-]{1,64}$/.test(text) ? text : digestOf(text));

export const refsOfSession = (session: string): string => `${PARCEL_REFS}${asPart(session)}/`;

export const refsOfAgent = (session: string, agent: string): string => `${refsOfSession(session)}${asPart(agent)}/`;

export const taskRefOf = (session: string, agent: string, turn: number | string, now: number): string =>
  `${refsOfAgent(session, agent)}${asPart(String(turn))}-${Math.floor(now)}/task`;

export const resultRefOf = (taskRef: string, attempt: number): string => taskRef.replace(/task$/, `result-${attempt}`);

export const isStale = (ref: string, now: number): boolean => now - Number(PARCEL_REF.exec(ref)?.[1]) > STALE_AFTER_MS;

export const isParcelRef = (ref: string): boolean => PARCEL_REF.test(ref);

/** Both parts come from another machine, and go into git's arguments. */
export function checkParcel({ ref, commit }: ParcelRef): void {
  if (!isParcelRef(ref) || !/^([0-9a-f]{40}|[0-9a-f]{64})$/.test(commit))
    throw new Error("The task names files that are not under Covey's refs on the git remote.");
}
