// Recognises manifests, the files that declare a project's dependencies, and the changes to them that need an install.
import { basename } from "node:path";
import type { Git } from "../../git/git.ts";
import { fromRaw } from "../../git/raw-path.ts";
import { isFile, type TreeChange, type TreeEntry } from "../../git/trees.ts";

const MANIFESTS = {
  // Patches and Prisma's schema are here because an install applies them to node_modules.
  node: /(^|\/)(package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-(lock|workspace)\.yaml|yarn\.lock|bun\.lockb?|patches\/[^/]+[+@]\d[^/]*\.patch|[^/]+\.prisma)$/,
  python:
    /(^|\/)(pyproject\.toml|setup\.(py|cfg)|Pipfile(\.lock)?|(uv|poetry|pdm)\.lock)$|requirements[^/]*(\/[^/]+)?\.(txt|in)$/,
  php: /(^|\/)composer\.(json|lock)$/,
  ruby: /(^|\/)Gemfile(\.lock)?$/,
};

/** A quick test that every manifest passes, since each file of a new worktree is tested. */
const mayBeManifest = (path: string): boolean =>
  /\.(json|yaml|lockb?|patch|prisma|toml|py|cfg|txt|in)$|(Pip|Gem)file$/.test(path);

export type Ecosystem = keyof typeof MANIFESTS;

const ECOSYSTEMS = Object.keys(MANIFESTS) as Ecosystem[];

export interface ManifestChange {
  path: string;
  ecosystem: Ecosystem;
  /** The package names and versions that the change added to the manifest. */
  newWords: string[];
}

const ecosystemOf = (path: string) =>
  mayBeManifest(path) ? ECOSYSTEMS.find((ecosystem) => MANIFESTS[ecosystem].test(path)) : undefined;

export const isManifest = (path: string): boolean => ecosystemOf(path) !== undefined;

export const isLockFile = (path: string): boolean => /[.-](lockb?|shrinkwrap)(\.|$)/.test(basename(path));

export const wordsIn = (text: string): Set<string> => new Set(text.match(/[\w@/.-]+/g));

/**
 * Returns the changes that affect dependencies. Editing a script in package.json, or linter settings in pyproject.toml,
 * does not.
 */
export async function manifestChangesAmong(git: Git, changes: readonly TreeChange[]): Promise<ManifestChange[]> {
  const found: ManifestChange[] = [];
  for (const change of changes) {
    const [path, ecosystem] = [fromRaw(change.path), ecosystemOf(change.path)];
    if (!ecosystem || !isFile(change.after)) continue;
    const read = async (entry: TreeEntry | null) =>
      isFile(entry) ? declarationsIn(path, await git.run(["cat-file", "blob", entry.oid])) : "";
    const [before, after] = await Promise.all([read(change.before), read(change.after)]);
    const known = wordsIn(before);
    if (before !== after)
      found.push({ path, ecosystem, newWords: [...wordsIn(after)].filter((word) => !known.has(word)) });
  }
  return found;
}

/** Extracts the part of a manifest that affects an install. */
export function declarationsIn(path: string, text: string): string {
  if (basename(path) === "package.json") return packageJsonDeclarations(text);
  return basename(path) === "pyproject.toml" ? pyprojectDeclarations(text) : text;
}

function packageJsonDeclarations(text: string): string {
  try {
    const fields = Object.entries(JSON.parse(text));
    const wanted = fields.filter(([key]) => /dependencies$|^(overrides|resolutions|workspaces|pnpm)$/i.test(key));
    return wanted.map((field) => JSON.stringify(field)).join("\n");
  } catch {
    return text;
  }
}

function pyprojectDeclarations(text: string): string {
  const tables = text.split(/^(?=\[)/m);
  const parts = tables.flatMap((table) =>
    /^\[.*(dependenc|uv\.sources|project\.(.*scripts|entry-points)|poetry\.scripts)/.test(table)
      ? table.trim()
      : (table.match(/^\s*[\w-]*dependencies\s*=\s*\[.*?\][ \t]*(#[^\n]*)?\r?$/gms) ?? []),
  );
  return parts.join("\n");
}
