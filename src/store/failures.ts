// What the user is told when a file of the store fails: the cause, and what to do.
import { dirname } from "node:path";
import { lackOfAccess, lackOfRoom } from "../base/disk-trouble.ts";
import { messageOf } from "../base/errors.ts";
import { isBusy } from "./sqlite.ts";

const DAMAGE = /malformed|not a database|unsupported file format|no such (table|column)/;
const CARRY_ON = '"covey -c --recover" then carries on any work that this interrupted.';

export const describeDamage = (path: string, sign: string): string =>
  `The database ${path} is damaged (${sign}). Restore a copy, or move it away with its -wal and -shm files: ` +
  "Covey then starts a new one, without your sessions. Your files, and the worktrees and patches in the user directory, stay.";

export const describeReadOnly = (obstacle: string): string =>
  `${obstacle} Make it writable, or set COVEY_HOME to a folder that is.`;

/** `null` if neither the disk's room nor its permissions are the cause. */
export function describeUnwritable(path: string, error: unknown): string | null {
  const detail = `Covey cannot write ${path} (${messageOf(error)}).`;
  const locked = lackOfAccess(dirname(path), path);
  if (locked) return `${detail} ${describeReadOnly(locked)}`;
  const full = lackOfRoom(error, path);
  return full && `${detail} ${full} ${CARRY_ON}`;
}

export function describeFailure(path: string, error: unknown): string {
  const message = messageOf(error);
  if (DAMAGE.test(message)) return describeDamage(path, message);
  if (isBusy(error)) return `The database ${path} stays locked by another program. End that one. ${CARRY_ON}`;
  return describeUnwritable(path, error) ?? `The database ${path} failed: ${message}`;
}
