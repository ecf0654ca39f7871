// Writes files of a tree to a folder as git would check them out, and finds the files to which a filter applies.
import { mkdirSync } from "node:fs";
import type { Git, GitOptions } from "./git.ts";
import { joinNul, type RawPath } from "./raw-path.ts";

/** Writes `paths` of `tree` under `folder`. Git does the writing, so filters and attributes apply. */
export async function checkOutFiles(
  git: Git,
  tree: string,
  paths: readonly RawPath[],
  folder: string,
  options?: GitOptions,
) {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  if (paths.length === 0) return;
  await git.withScratchIndex(async (scratch) => {
    await scratch.run(["read-tree", tree]);
    const input = joinNul([...new Set(paths)]);
    await scratch.run(["checkout-index", "-z", "--force", "--stdin", `--prefix=${folder}/`], { ...options, input });
  });
}

/** Returns the paths whose `filter` attribute names one of the drivers. */
export async function pathsWithFilter(
  git: Git,
  drivers: readonly string[],
  paths: readonly RawPath[],
): Promise<RawPath[]> {
  if (drivers.length === 0 || paths.length === 0) return [];
  const output = await git.run(["check-attr", "-z", "--stdin", "filter"], { input: joinNul(paths) });
  const answers = [...output.matchAll(/([^\0]*)\0filter\0([^\0]*)\0/g)];
  return answers.flatMap(([, path = "", driver = ""]) => (drivers.includes(driver) ? path : []));
}

export const isAttributesFile = (path: RawPath): boolean => /(^|\/)\.gitattributes$/.test(path);
