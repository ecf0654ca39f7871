// Makes the worker's git folders. It writes them itself, so that they get no template, hook or setting from elsewhere.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type GitSetting, writeConfig } from "../workspace/git/config.ts";

interface RepositoryOptions {
  isSha256: boolean;
  /** A git folder whose objects it may read. */
  borrowsFrom?: string;
  /** The commit to detach HEAD at. */
  head?: string;
  /** Only for a repository that never reads or writes a file of the task's. */
  showsFilters?: boolean;
}

export function makeRepository(gitDir: string, { isSha256, borrowsFrom, head, showsFilters }: RepositoryOptions): void {
  for (const name of ["objects/info", "refs/heads", "info", "hooks"])
    mkdirSync(join(gitDir, name), { recursive: true });
  const format: GitSetting[] = isSha256 ? [["extensions.objectformat", "sha256"]] : [];
  writeConfig(join(gitDir, "config"), [
    ["core.repositoryformatversion", isSha256 ? "1" : "0"],
    ["core.autocrlf", "false"],
    ["core.sparseCheckout", "false"],
    ["gc.auto", "0"],
    ...format,
  ]);
  // A task's `.gitattributes` must not be able to start a filter of the worker's.
  if (!showsFilters) writeFileSync(join(gitDir, "info", "attributes"), "* -filter\n");
  if (head || !existsSync(join(gitDir, "HEAD")))
    writeFileSync(join(gitDir, "HEAD"), `${head ?? "ref: refs/heads/main"}\n`);
  if (!borrowsFrom) return;
  writeFileSync(join(gitDir, "objects", "info", "alternates"), `${join(borrowsFrom, "objects")}\n`);
  const shallow = join(borrowsFrom, "shallow");
  if (existsSync(shallow)) writeFileSync(join(gitDir, "shallow"), readFileSync(shallow));
}

/** Removes the locks that a killed git left. The caller must be the only one to write there. */
export function removeLockFiles(folder: string): void {
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    if (entry.name.endsWith(".lock")) rmSync(join(folder, entry.name), { force: true });
    else if (entry.isDirectory() && entry.name !== "objects") removeLockFiles(join(folder, entry.name));
  }
}
