// Keeps writes away from credentials and from the files that other programs run by themselves.
import { displayPath, isInside, physicalPath, projectRoot } from "../../base/paths.ts";
import { type Actor, ask, ONLY_A_PERSON, strictest, type Verdict } from "../verdict.ts";
import { AutoRunFiles, type Runner } from "./auto-run.ts";
import type { CommandFiles, NamedPath } from "./command-files.ts";
import type { UserFolders } from "./credentials.ts";
import type { FileLocation } from "./file-location.ts";
import { isProtected } from "./protected-folders.ts";
import type { ReadGuard } from "./read-guard.ts";
import type { ScannedInput } from "./tool-input.ts";

/**
 * The agent's own commands trigger these programs, so their files in a worktree could run before the merge is reviewed.
 */
export const RUN_BY_COMMANDS: readonly Runner[] = ["git", "direnv or mise"];
/** Guesses from the name of an MCP or extension tool that it writes files. Nothing else is known about such a tool. */
const WRITES_FILES = /write|edit|create|append|move|copy|replace|patch|save/i;

/** Caches what it finds on disk, so make a new guard for each tool call. */
export class WriteGuard {
  #autoRun: AutoRunFiles | undefined;

  constructor(
    private readonly actor: Actor,
    private readonly folders: UserFolders,
    private readonly readGuard: ReadGuard,
  ) {}

  get #root(): string {
    return this.actor.fence?.root ?? projectRoot(this.actor.cwd);
  }

  file(location: FileLocation): Verdict {
    return this.#checkCredential(location) ?? this.#checkAutoRun(location);
  }

  command({ writes, copiedInside, writtenByCode, removals }: CommandFiles): Verdict {
    const locationOf = ({ from, path }: NamedPath) => this.readGuard.links.locationOf(from, path);
    const root = physicalPath(this.#root, ".");
    // Only copies into the project are checked: no program opens a backup that is made elsewhere.
    const copied = copiedInside.map(locationOf).filter(({ physical }) => isInside(root, physical));
    const isShared = ({ physical }: FileLocation) => !this.actor.isPrivatePath?.(physical);
    return strictest([
      ...writes
        .map(locationOf)
        .filter(isShared)
        .map((location) => this.#checkAll(location)),
      ...copied.map((location) => this.file(location)),
      ...writtenByCode
        .map(locationOf)
        .filter(isShared)
        .map((location) => this.#checkAutoRun(location)),
      ...removals.map((path) => this.#checkCredential(locationOf(path))),
    ]);
  }

  /** Checks the input of an MCP server's or an extension's tool. */
  input(tool: string, { paths, commands }: ScannedInput): Verdict {
    const written = WRITES_FILES.test(tool) ? paths.filter(({ isPathField }) => isPathField) : [];
    return strictest([
      ...written.map(({ path }) => this.#checkAll(this.readGuard.links.locationOf(this.actor.cwd, path))),
      ...commands.map((files) => this.command(files)),
    ]);
  }

  #checkAll(location: FileLocation): Verdict {
    return this.file(location) ?? this.#checkProtectedFolder(location);
  }

  #checkCredential(location: FileLocation): Verdict {
    const objection = this.readGuard.credentialAt(location) && this.#objection(location, ", as it holds credentials");
    return objection && { ...objection, reachesSecrets: true };
  }

  #checkAutoRun(location: FileLocation): Verdict {
    this.#autoRun ??= new AutoRunFiles(this.#root, this.folders, this.readGuard.links);
    const runner = this.#autoRun.runnerOf(location);
    if (!runner) return null;
    // In auto mode the agent may run anything anyway, so an early run of the file gains it nothing.
    const mayRunFirst = RUN_BY_COMMANDS.includes(runner) && this.actor.mode !== "auto";
    if (this.#isReviewedAtMerge(location) && !mayRunFirst) return null;
    return this.#objection(location, `, as ${runner} may run what it holds`);
  }

  #checkProtectedFolder(location: FileLocation): Verdict {
    const { cwd, ownFolders } = this.actor;
    const isUnprotected =
      this.#isReviewedAtMerge(location) || !isProtected(location, cwd, this.folders.home, ownFolders);
    return isUnprotected ? null : this.#objection(location, "");
  }

  #isReviewedAtMerge({ physical }: FileLocation): boolean {
    const { fence } = this.actor;
    return fence !== undefined && !fence.isSessionBranch && isInside(fence.root, physical);
  }

  #objection({ physical }: FileLocation, why: string): Verdict {
    return ask(`${displayPath(this.actor.cwd, physical)} is protected${why}`, ONLY_A_PERSON);
  }
}
