import { createHash } from "node:crypto";
import { mkdirSync } from "node:fs";
import { chmod, lstat, readdir, readFile, rmdir, unlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { processesIn } from "../process/process-scan.ts";
import type { Lease } from "../store/lease.ts";
import { statsAt } from "../workspace/disk.ts";
import { onDisk, parentFolders, type RawPath, toRaw } from "../workspace/git/raw-path.ts";
import type { Locks } from "../workspace/locks.ts";

const DEPENDENCY_FOLDER = /^(.*?\/)??(node_modules|\.?venv)(?=\/|$)/s;
/** What running the code writes among its dependencies. */
const CACHE = /\/(node_modules\/\.(cache|vite|vite-temp|vitest|tmp)|__pycache__)$/;

export const dependencyFolderOf = (path: RawPath): RawPath | undefined => DEPENDENCY_FOLDER.exec(path)?.[0];

/**
 * A folder that holds one task's files after another's. Only `root` is the task's to write to. Between two tasks it
 * keeps the tracked files, and the dependencies that the setup installed if the task has left them alone.
 */
export class CheckoutFolder {
  readonly root: string;
  /** The repository of the worker's own git commands. The task's is in `root`, and is never read. */
  readonly gitDir: string;
  /** Knows the files as they were checked out, so that git rewrites only those that have changed. */
  readonly index: string;
  readonly scratch: string;
  readonly #fingerprints: string;

  private constructor(
    readonly folder: string,
    private readonly lease: Lease,
  ) {
    this.root = join(folder, "files");
    this.gitDir = join(folder, "task.git");
    this.index = join(folder, "index");
    this.scratch = join(folder, "scratch");
    this.#fingerprints = join(folder, "dependencies.json");
  }

  /** Takes the first free folder, which is the likeliest to be warm. A crash frees its folder. */
  static claim(parent: string, locks: Locks): CheckoutFolder {
    for (let number = 1; ; number++) {
      const lease = locks.tryAcquire(`checkout ${number}`);
      if (!lease) continue;
      const folder = new CheckoutFolder(join(parent, String(number)), lease);
      // An earlier task's process could write into the next one's files.
      if (processesIn(folder.root).length === 0) return folder;
      lease.release();
    }
  }

  async removeRepositories(): Promise<void> {
    if (statsAt(this.folder, "files")?.isDirectory()) await chmod(this.root, 0o700);
    else await remove(toRaw(this.root));
    for (const path of [join(this.root, ".git"), this.gitDir, this.scratch, `${this.index}.lock`])
      await remove(toRaw(path));
    mkdirSync(this.root, { recursive: true });
  }

  /** Removes everything but `files` and the warm dependencies. `git clean` would miss a `.git` in a tracked folder. */
  async removeAllBut(files: readonly RawPath[]): Promise<void> {
    const recorded: [RawPath, string][] = await readFile(this.#fingerprints, "utf8")
      .then(JSON.parse)
      .catch(() => []);
    const warm = new Set<RawPath>();
    for (const [path, fingerprint] of recorded) if ((await this.#fingerprintOf(path)) === fingerprint) warm.add(path);
    const [wanted, folders] = [new Set(files), new Set(files.flatMap(parentFolders))];
    const sweep = async (prefix: RawPath): Promise<void> => {
      for (const name of await readdir(onDisk(this.root, prefix), "latin1")) {
        const path = prefix + name;
        if (warm.has(path)) continue;
        const stats = await lstat(onDisk(this.root, path));
        if (stats.isDirectory() && folders.has(path)) {
          if ((stats.mode & 0o700) !== 0o700) await chmod(onDisk(this.root, path), 0o755);
          await sweep(`${path}/`);
        } else if (stats.isDirectory() || !wanted.has(path) || (stats.mode & 0o600) !== 0o600) {
          await remove(`${toRaw(this.root)}/${path}`);
        }
      }
    };
    await sweep("");
  }

  /** Call it between the setup and the task, with the untracked files that are there then. */
  async recordDependencies(untracked: readonly RawPath[]): Promise<void> {
    const recorded: [RawPath, string | null][] = [];
    for (const path of new Set(untracked.flatMap((file) => dependencyFolderOf(file) ?? [])))
      recorded.push([path, await this.#fingerprintOf(path)]);
    await writeFile(this.#fingerprints, JSON.stringify(recorded.filter(([, fingerprint]) => fingerprint)));
  }

  async removeFiles(): Promise<void> {
    for (const path of [this.root, this.index]) await remove(toRaw(path));
    mkdirSync(this.root);
  }

  release(): void {
    this.lease.release();
  }

  /** Any write changes a file's ctime, which no program can set. Caches are deleted, and not counted. */
  async #fingerprintOf(top: RawPath): Promise<string | null> {
    const hash = createHash("sha256");
    const add = async (folder: RawPath): Promise<void> => {
      const paths = (await readdir(onDisk(this.root, folder), "latin1")).sort().map((name) => `${folder}/${name}`);
      const allStats = await Promise.all(paths.map((path) => lstat(onDisk(this.root, path))));
      for (const [at, stats] of allStats.entries()) {
        const path = paths[at] ?? "";
        if (CACHE.test(`/${path}`)) await remove(`${toRaw(this.root)}/${path}`);
        else if (stats.isDirectory()) await add(path).then(() => hash.update(`${path} ${stats.mode}\0`));
        else hash.update(`${path} ${stats.ino} ${stats.size} ${stats.ctimeMs}\0`);
      }
    };
    try {
      if (!statsAt(this.root, top)?.isDirectory()) return null;
      await add(top);
      return hash.digest("hex");
    } catch {
      return null;
    }
  }
}

/** Removes an absolute raw path, even if a tool has made its folders read-only. It follows no link. */
async function remove(path: string): Promise<void> {
  const file = Buffer.from(path, "latin1");
  const stats = await lstat(file).catch(() => null);
  if (!stats) return;
  if (!stats.isDirectory()) return unlink(file);
  if ((stats.mode & 0o700) !== 0o700) await chmod(file, 0o700);
  await Promise.all((await readdir(file, "latin1")).map((name) => remove(`${path}/${name}`)));
  await rmdir(file);
}
