import { dirname } from "node:path";
import type { Git } from "../../git/git.ts";
import { fromRaw, type RawPath, splitNul } from "../../git/raw-path.ts";
import { SUBMODULE } from "../../git/trees.ts";
import { isManifest } from "./manifests.ts";

/** What provisioning a worktree needs to know about the files of a commit. */
export interface CommitLayout {
  folders: Set<string>;
  links: RawPath[];
  /** The files that declare dependencies, each with its object id. */
  manifests: Map<string, string>;
  virtualEnvs: string[];
  pythonPackages: RawPath[];
  hasPython: boolean;
}

export async function layoutOf(git: Git, commit: string): Promise<CommitLayout> {
  const layout: CommitLayout = {
    folders: new Set(),
    links: [],
    manifests: new Map(),
    virtualEnvs: [],
    pythonPackages: [],
    hasPython: false,
  };
  const listing = await git.run(["ls-tree", "-r", "-t", "-z", commit]);
  for (const line of splitNul(listing)) {
    const tab = line.indexOf("\t");
    const [mode, path] = [line.slice(0, 6), line.slice(tab + 1)];
    if (mode === "040000" || mode === SUBMODULE) layout.folders.add(fromRaw(path));
    else if (mode === "120000") layout.links.push(path);
    else if (isManifest(path)) layout.manifests.set(fromRaw(path), line.slice(line.lastIndexOf(" ", tab) + 1, tab));
    if (path.endsWith("/pyvenv.cfg")) layout.virtualEnvs.push(dirname(fromRaw(path)));
    if (path.endsWith("/__init__.py")) layout.pythonPackages.push(dirname(path));
    layout.hasPython ||= path.endsWith(".py");
  }
  return layout;
}
