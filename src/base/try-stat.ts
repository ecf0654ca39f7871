import { lstatSync, type PathLike, type Stats, statSync } from "node:fs";

/** `undefined` for whatever cannot be reached: a missing file, a loop of links, a name that is too long. */
export const tryStat = (path: PathLike): Stats | undefined => attempt(statSync, path);

/** Like `tryStat`, for a link itself and not its target. */
export const tryLstat = (path: PathLike): Stats | undefined => attempt(lstatSync, path);

function attempt(stat: typeof statSync, path: PathLike): Stats | undefined {
  try {
    // Making an error is slow, and missing files are common.
    return stat(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}
