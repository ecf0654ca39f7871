import type { Git } from "../git/git.ts";
import { fromRaw } from "../git/raw-path.ts";

/** The names of the files that can tell how a project is tested. A large tree has few of them. */
const TELLING_NAME =
  /^(package(-lock)?\.json|pnpm-(lock|workspace)\.yaml|yarn\.lock|bun\.lockb?|pyproject\.toml|setup\.(py|cfg)|\.?pytest\.(ini|toml)|tox\.ini|requirements.*\.txt|(uv|poetry)\.lock|(conftest|__init__|test_.*|.*_test)\.py|Cargo\.toml|go\.mod|pom\.xml|mvnw|(build|settings)\.gradle(\.kts)?|gradlew|(GNUm|[Mm])akefile)$/;

export const inFolder = (folder: string, name: string): string => (folder ? `${folder}/${name}` : name);

/** The folder and those above it, the nearest first. The root is "". */
export const foldersUpFrom = (folder: string): string[] =>
  folder ? [folder, ...foldersUpFrom(folder.slice(0, Math.max(0, folder.lastIndexOf("/"))))] : [""];

/** A blob as text, without a byte order mark and with LF line ends. */
export const textOf = (raw: string): string =>
  fromRaw(raw)
    .replace(/^\uFEFF/, "")
    .replaceAll("\r\n", "\n");

/** The manifests, lock files and Python tests of a git tree. */
export class ProjectFiles {
  private constructor(
    private readonly git: Git,
    private readonly entries: Map<string, { mode: string; oid: string }>,
  ) {}

  static async of(git: Git, tree: string): Promise<ProjectFiles> {
    const entries = new Map<string, { mode: string; oid: string }>();
    const listing = await git.run(["ls-tree", "-r", "-z", tree]);
    for (const [, mode = "", oid = "", path = ""] of listing.matchAll(/(\d+) \w+ (\w+)\t([^\0]*)\0/g))
      if (mode !== "160000" && TELLING_NAME.test(path.slice(path.lastIndexOf("/") + 1)))
        entries.set(fromRaw(path), { mode, oid });
    return new ProjectFiles(git, entries);
  }

  /** Whether the folder has a file with one of the names. */
  has(folder: string, ...names: string[]): boolean {
    return names.some((name) => this.entries.has(inFolder(folder, name)));
  }

  isExecutable(folder: string, name: string): boolean {
    return this.entries.get(inFolder(folder, name))?.mode === "100755";
  }

  /** The paths below the folder, relative to it. */
  below(folder: string): string[] {
    const start = inFolder(folder, "");
    return [...this.entries.keys()].flatMap((path) => (path.startsWith(start) ? path.slice(start.length) : []));
  }

  /** Returns "" if there is no such file. */
  async read(folder: string, name: string): Promise<string> {
    const entry = this.entries.get(inFolder(folder, name));
    return entry ? textOf(await this.git.run(["cat-file", "blob", entry.oid])) : "";
  }
}
