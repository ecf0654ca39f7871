import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { delimiter, dirname, isAbsolute } from "node:path";
import { isInside, physicalPath } from "../../base/paths.ts";
import type { Environment } from "../../process/processes.ts";
import { certificatePaths } from "./certificates.ts";
import { type DownloadCache, downloadCaches, nameOfOwner } from "./download-caches.ts";
import { toolsOfProject } from "./project-files.ts";
import { openProjectState } from "./project-state.ts";
import { MountPoints } from "./read-only-builds.ts";
import { type RegistryServices, UserRegistries } from "./registries/user-registries.ts";
import { readUserSettings, type SettingsFile } from "./settings/files.ts";
import { type Tool, toolsNamedIn, UserTools, wordsIn } from "./user-tools.ts";

export interface ToolchainServices extends RegistryServices {
  /** Covey's user directory. */
  home: string;
  userHome: string;
}

/** What one session knows of the user's package managers. It is made at the first sandboxed command. */
export class Toolchains {
  readonly user: UserTools;
  readonly files: readonly SettingsFile[];
  readonly certificates: readonly string[];
  readonly registries: UserRegistries;
  readonly projectTools: readonly Tool[];
  readonly mountPoints = new MountPoints();
  readonly #caches: readonly DownloadCache[];
  #state: string | undefined;

  constructor(private readonly services: ToolchainServices) {
    this.user = new UserTools(services.userHome, services.env, services.projectRoot);
    this.files = readUserSettings(this.user);
    this.certificates = certificatePaths(this.user, this.files);
    this.projectTools = toolsOfProject(services.projectRoot);
    this.registries = new UserRegistries(this.user, this.files, this.projectTools, services);
    const caches = downloadCaches(this.user, this.files).map((cache) => ({
      ...cache,
      path: physicalPath("/", cache.path),
    }));
    const searched = services.env.PATH?.split(delimiter).filter(isAbsolute) ?? [];
    const { userHome, home, projectRoot } = services;
    const guarded = [userHome, home, projectRoot, "/tmp", ...searched, ...this.files.map(({ path }) => path)].map(
      (path) => physicalPath("/", path),
    );
    // A setting can put a cache anywhere, such as in the home folder itself.
    this.#caches = caches.filter(
      ({ path }) => !this.user.isInProject(path) && !guarded.some((other) => isInside(path, other)),
    );
  }

  get usersEnv(): Environment {
    return this.services.env;
  }

  /** The variables that a command gets without the user's approval. */
  get commandEnv(): Environment {
    const { always, unlessApproved } = this.services.processes.withheld;
    return { ...this.services.env, ...always, ...unlessApproved };
  }

  get state(): string {
    const { home, projectRoot, processes } = this.services;
    this.#state ??= openProjectState(home, projectRoot, processes);
    return this.#state;
  }

  /**
   * `used` are the caches that a command gets: those of the tools that it names or that the project uses. The other
   * installed tools' are `unused`, since each would cost a mount and a folder in the user's home. A cache that builds
   * read in place stays in use if it exists, since moving it would also move the tool's home, or what it has installed.
   */
  cachesFor(command: string): { used: DownloadCache[]; unused: DownloadCache[] } {
    const wanted = new Set<string>([...wordsIn(command), ...toolsNamedIn(command), ...this.projectTools]);
    const isInstalled = ({ owner }: DownloadCache) =>
      typeof owner === "string" ? this.user.has(owner) : this.user.hasProgram(owner.program);
    const candidates = this.#caches.filter((cache) => wanted.has(nameOfOwner(cache)) || isInstalled(cache));
    const movable = new Set(candidates.filter(({ moveTo }) => moveTo).map(nameOfOwner));
    for (const cache of candidates) {
      const name = nameOfOwner(cache);
      if (!movable.has(name) || (cache.worksReadOnly && existsSync(cache.path))) wanted.add(name);
    }
    const isUsed = (cache: DownloadCache) => wanted.has(nameOfOwner(cache));
    return { used: candidates.filter(isUsed), unused: candidates.filter((cache) => !isUsed(cache)) };
  }

  isInCache(path: string): boolean {
    return this.#caches.some((cache) => isInside(cache.path, path));
  }

  /** Returns whether the cache exists now. */
  create({ path, isFile }: DownloadCache): boolean {
    if (existsSync(path)) return true;
    try {
      mkdirSync(isFile ? dirname(path) : path, { recursive: true });
      if (isFile) writeFileSync(path, "", { flag: "a" });
      return true;
    } catch {
      return false;
    }
  }
}
