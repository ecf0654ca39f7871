import { accessSync, constants, existsSync, statSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";

/**
 * Each place on `path` where the program could be. Relative folders are left out, since they would match a file inside
 * the project.
 */
export const placesOnPath = (program: string, path = ""): string[] =>
  path.split(delimiter).flatMap((folder) => (isAbsolute(folder) ? `${folder}/${program}` : []));

export function isExecutable(file: string): boolean {
  try {
    if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return false;
    accessSync(file, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

export const isOnPath = (program: string, path?: string): boolean =>
  isAbsolute(program) ? isExecutable(program) : placesOnPath(program, path).some(isExecutable);

const SYSTEM_FOLDERS = ["/usr/bin", "/bin", "/run/current-system/sw/bin"];

/** Finds one of the system's own programs without the PATH, which may lead into the project. */
export const systemProgram = (name: string): string | undefined =>
  SYSTEM_FOLDERS.map((folder) => join(folder, name)).find(existsSync);

export const ripgrepPath = async (): Promise<string> => (await import("@vscode/ripgrep")).rgPath;
