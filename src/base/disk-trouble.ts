// SQLite and git seldom say why they could not write, so the disk itself is asked.
import { accessSync, constants, existsSync, statfsSync } from "node:fs";
import { dirname } from "node:path";
import { codeOf, messageOf } from "./errors.ts";

/** The write that failed has often been taken back, which leaves a little room. */
const NEARLY_NOTHING = 1_000_000;
/** As Node, SQLite and git say it. Elsewhere in a message, such words may be a failed check's. */
const NO_ROOM = /^(ENOSPC|EDQUOT|database or disk is full|git \S+ failed: .*(No space left on device|quota exceeded))/;

/** Infinite where the file system does not tell. */
export function freeBytesAt(path: string): number {
  try {
    const { blocks, bavail, bsize } = statfsSync(nearestTo(path));
    return blocks > 0 ? bavail * bsize : Number.POSITIVE_INFINITY;
  } catch {
    return Number.POSITIVE_INFINITY;
  }
}

export const describeFullDisk = (path?: string): string =>
  `The disk ${path ? `that holds ${path} ` : ""}is full. Free some space.`;

/** If lack of room explains a failed write to one of those places, says so. */
export function lackOfRoom(error: unknown, ...places: string[]): string | null {
  const full = places.find((place) => freeBytesAt(place) < NEARLY_NOTHING);
  return full || NO_ROOM.test(messageOf(error)) ? describeFullDisk(full) : null;
}

/** If one of those places cannot be written or made, says why. */
export function lackOfAccess(...places: string[]): string | null {
  for (const place of places.map(nearestTo)) {
    try {
      accessSync(place, constants.W_OK);
    } catch (error) {
      return `${place} is read-only${codeOf(error) === "EROFS" ? "" : " for this user"}.`;
    }
  }
  return null;
}

/** The error's message, after its cause if that is a full disk. */
export function explainWrite(error: unknown, ...places: string[]): string {
  const message = messageOf(error);
  const cause = message.includes("Free some space") ? null : lackOfRoom(error, ...places);
  return cause ? `${cause} (${message})` : message;
}

const nearestTo = (path: string): string =>
  existsSync(path) || dirname(path) === path ? path : nearestTo(dirname(path));
