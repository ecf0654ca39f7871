// Moves planted files to where no program runs them, and puts back what they replaced.

import { chmodSync, copyFileSync, mkdirSync, rmdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { codeOf } from "../../../base/errors.ts";
import { physicalPath } from "../../../base/paths.ts";
import { tryLstat } from "../../../base/try-stat.ts";
import { isWithin } from "./files.ts";
import type { PlantedFile } from "./planted-files.ts";

/** Without this ending, a program could still recognise the file by its name. */
const SUFFIX = ".blocked";

/** The file goes to the same path below `folder` as it had below `root`. Throws if it cannot be moved. */
export function setAside({ path, within, found, replacement }: PlantedFile, root: string, folder: string): void {
  const parent = dirname(path);
  // Covey writes outside the sandbox, so it must not follow a link that the command has made.
  if (physicalPath("/", parent) !== parent) throw new Error("a folder above it is now a link");
  if (found) {
    const copy = join(folder, isWithin(root, path) ? relative(root, path) : path) + SUFFIX;
    mkdirSync(dirname(copy), { recursive: true, mode: 0o700 });
    const stats = tryLstat(path);
    if (stats?.isFile()) withAccessTo(path, () => copyFileSync(path, copy));
    else writeFileSync(copy, found.isLink ? `A link to ${found.content}\n` : "", "latin1");
    chmodSync(copy, 0o600);
    withAccessTo(parent, () => rmSync(path, { force: true }));
  }
  if (replacement?.content === undefined) {
    removeEmptyFolders(parent, within);
    return;
  }
  const bytes = Buffer.from(replacement.content, "latin1");
  mkdirSync(parent, { recursive: true });
  withAccessTo(parent, () => {
    if (replacement.isLink) symlinkSync(bytes, path);
    else writeFileSync(path, bytes, { mode: replacement.mode & 0o777, flag: "wx" });
  });
}

/** The command may have taken the permissions from a file or its folder. */
function withAccessTo(path: string, work: () => void): void {
  try {
    work();
  } catch (error) {
    if (codeOf(error) !== "EACCES") throw error;
    chmodSync(path, (tryLstat(path)?.mode ?? 0) | 0o700);
    work();
  }
}

function removeEmptyFolders(from: string, within: PlantedFile["within"]): void {
  try {
    for (let folder = from; !within.inodes && isWithin(within.path, folder); folder = dirname(folder))
      rmdirSync(folder);
  } catch {
    // It holds other files.
  }
}
