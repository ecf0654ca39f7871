// A command can write to the download caches, so that installs work. Cargo, Go and Maven build from the files there as
// they find them, so an edit by hand would stay in all the user's projects.
import { isInside, physicalPath } from "../../base/paths.ts";
import type { ScriptScope } from "../../policy/files/command-files.ts";
import { writesOf } from "../../policy/files/writers.ts";
import { fileKindAt } from "../../policy/shell/expansion.ts";
import { programOf } from "../../policy/shell/invocation.ts";
import type { Loss } from "../../policy/verdict.ts";
import type { Removal } from "./removals.ts";

const KEEPS_CONTENT = /^(chmod|chown|ln|touch)$/;

export interface CacheServices {
  isInDownloadCache(path: string): Promise<boolean>;
}

/** Adding and removing files is free, since a package manager only downloads again. */
export async function cacheEditsIn(
  scopes: readonly ScriptScope[],
  removals: readonly Removal[],
  root: string,
  { isInDownloadCache }: CacheServices,
): Promise<Loss[]> {
  const edits = scopes.flatMap((scope) =>
    [...scope.script.commands, ...scope.script.indirect]
      .filter((command) => !KEEPS_CONTENT.test(programOf(command)))
      .flatMap((command) =>
        (writesOf(command).files ?? [])
          .flatMap((word) => scope.pathsOf(word, command[0]))
          .map(({ from, path }) => ({ command, path: physicalPath(from, path) })),
      ),
  );
  const losses = new Map<Loss["command"], Loss>();
  for (const { command, path } of [...edits, ...removals.filter(({ verb }) => verb === "overwrite")]) {
    if (losses.has(command) || isInside(root, path) || fileKindAt(path) !== "file") continue;
    const what = `change ${path}, a downloaded file that the user's other projects use too`;
    if (await isInDownloadCache(path)) losses.set(command, { command, what });
  }
  return [...losses.values()];
}
