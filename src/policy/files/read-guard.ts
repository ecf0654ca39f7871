// Keeps credentials, and the files that the user's rules hide, from every kind of reader.
import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { entriesOf } from "../../base/glob.ts";
import { displayPath, isInside } from "../../base/paths.ts";
import { oneLine } from "../../base/text.ts";
import type { Rule } from "../../settings/schema.ts";
import { inCheckout } from "../fence.ts";
import type { PathRules } from "../rules/path-rules.ts";
import { fileKindAt } from "../shell/expansion.ts";
import { type Invocation, programOf } from "../shell/invocation.ts";
import { type Actor, askAboutSecrets, strictest, type Verdict } from "../verdict.ts";
import type { CommandFiles, NamedPath, RecursiveRead } from "./command-files.ts";
import type { CredentialCache } from "./credential-cache.ts";
import { Credentials, type UserFolders } from "./credentials.ts";
import type { FileLocation } from "./file-location.ts";
import { LinkResolver, walk } from "./links.ts";
import type { ScannedInput } from "./tool-input.ts";

/**
 * The most files and folders to visit in one check, since the visit blocks the process. Looking for symbolic links is
 * cheaper than matching files to rules, so its limit is higher.
 */
const MAX_SEARCHED_FOR_LINKS = 300_000;
const MAX_MATCHED_WITH_RULES = 20_000;
/** Guesses from the name of an MCP or extension tool that it reads whole folders. Nothing else is known about it. */
const READS_FOLDERS = /search|grep|archive|zip|copy/i;
const USE_GREP_TOOL = "Name narrower paths, or use the grep tool, which leaves such files out";

export interface GuardContext extends UserFolders {
  credentialCache?: CredentialCache;
}

/** Caches what it finds on disk, so make a new guard for each tool call. */
export class ReadGuard {
  readonly links = new LinkResolver();
  /** Commands whose folders were too large to search for links. */
  readonly unsearched: Invocation[] = [];
  #cachedCredentials: Credentials | undefined;
  #searched = 0;

  constructor(
    private readonly actor: Pick<Actor, "cwd" | "fence">,
    private readonly folders: GuardContext,
    private readonly rules: PathRules,
  ) {}

  get #credentials(): Credentials {
    const cwd = inCheckout(this.actor.fence, this.actor.cwd);
    this.#cachedCredentials ??=
      this.folders.credentialCache?.seenFrom(cwd) ?? new Credentials(this.folders, cwd, this.links);
    return this.#cachedCredentials;
  }

  /** The credential at the location, if any. A worktree's copy of a credential in the checkout is a credential too. */
  credentialAt(location: FileLocation): FileLocation | null {
    const original = inCheckout(this.actor.fence, location.physical);
    return (
      this.#credentials.at(location) ??
      (original === location.physical ? null : this.#credentials.at({ named: original, physical: original }))
    );
  }

  /** The credential at the location, unless an allow rule for `read` covers its usual path or its physical path. */
  protectedAt(location: FileLocation): FileLocation | null {
    const credential = this.credentialAt(location);
    const isAllowed = (path: string) =>
      this.rules
        .matching({ named: path, physical: path }, "read")
        .some(({ tool, decision }) => tool === "read" && decision === "allow");
    return credential && !isAllowed(credential.named) && !isAllowed(credential.physical) ? credential : null;
  }

  /**
   * The credential files that no rule allows reading. Only the top of each credential folder is listed, as what lies
   * deeper is caches and databases.
   */
  protectedFiles(): string[] {
    const locations = this.#credentials.locations.flatMap((location) => [
      location,
      ...entriesOf(location.physical).map(({ name }) => this.links.locationOf(location.named, name)),
    ]);
    return locations.flatMap((location) =>
      fileKindAt(location.physical) === "file" && this.protectedAt(location) ? location.physical : [],
    );
  }

  /** The physical paths of the credential locations that no rule allows reading. */
  protectedLocations(): string[] {
    return this.#credentials.locations.flatMap((location) =>
      existsSync(location.physical) && this.protectedAt(location) ? location.physical : [],
    );
  }

  file(location: FileLocation): Verdict {
    return this.#objection([this.protectedAt(location)], "holds credentials");
  }

  command(files: CommandFiles): Verdict {
    const named = files.reads.map((path) => this.#protected(path));
    const guessed = files.possiblePaths.map((path) => this.#existing(this.#protected({ from: "/", path })));
    const printed = files.printedCredentials.map((path) => this.#protected({ from: "/", path }));
    const verdict =
      this.#objection([...named, ...guessed], "holds credentials") ??
      this.#objection(printed, "stands for a credential that the command prints");
    if (verdict) return verdict;
    for (const recursiveRead of files.recursiveReads) {
      const reached = this.#reachedBy(recursiveRead);
      const objection = this.#objection(
        [reached],
        `holds credentials, and ${quoteCommand(recursiveRead.command)} would reach it`,
      );
      if (objection) return { ...objection, remedy: `${USE_GREP_TOOL}. ${objection.remedy}` };
    }
    return null;
  }

  /** Checks the input of an MCP server's or an extension's tool, any part of which may name a file. */
  input(tool: string, { paths, commands }: ScannedInput): Verdict {
    const { cwd: from } = this.actor;
    const credentials = paths.map(({ path, isPathField }) => {
      const credential = this.#protected({ from, path });
      if (!credential && isPathField && READS_FOLDERS.test(tool)) return this.#reachedBy({ from, path, command: [] });
      // A string with spaces may be a sentence that begins with a path, so it counts only if the file exists.
      return /\s/.test(path) ? this.#existing(credential) : credential;
    });
    return strictest([
      this.#objection(credentials, "holds credentials"),
      ...commands.map((files) => this.command(files)),
    ]);
  }

  /** The user's own deny and ask rules on what a command reads, also through variables and whole folders. */
  restrictionsOn({ reads, recursiveReads }: CommandFiles): { rule: Rule; remedy?: string }[] {
    if (!this.rules.restricts("read")) return [];
    const restrictionsAt = (location: FileLocation) =>
      this.rules.matching(location, "read").filter(({ decision }) => decision !== "allow");
    const named = reads.flatMap(({ from, path }) => restrictionsAt(this.links.locationOf(from, path)));
    const below = new Set<Rule>();
    let matched = 0;
    for (const { from, path, skips, command } of recursiveReads) {
      // Renaming or linking a folder reads nothing in it.
      if (/^(mv|ln)$/.test(programOf(command))) continue;
      const skipped = (name: string, isFolder: boolean) =>
        name === ".git" || name === "node_modules" || Boolean(skips?.(name, isFolder));
      for (const { path: file, entry } of walk(this.links.locationOf(from, path).physical, skipped)) {
        if (++matched > MAX_MATCHED_WITH_RULES) break;
        if (entry.isFile()) for (const rule of restrictionsAt({ named: file, physical: file })) below.add(rule);
      }
    }
    const remedy = `It covers a file in a folder that the command reads. ${USE_GREP_TOOL}`;
    return [...named.map((rule) => ({ rule })), ...[...below].map((rule) => ({ rule, remedy }))];
  }

  #protected({ from, path }: NamedPath): FileLocation | null {
    // Resolving /proc/self/cwd here would give Covey's directory, and not the command's.
    return this.protectedAt(this.links.locationOf(from, path.replace(/^\/proc\/(thread-)?self\/cwd(?=\/|$)/, ".")));
  }

  #existing(credential: FileLocation | null): FileLocation | null {
    return credential && fileKindAt(credential.physical) !== "nothing" ? credential : null;
  }

  #reachedBy({ from, path, followsLinks, skips, command }: RecursiveRead): FileLocation | null {
    const roots = new Set([this.links.locationOf(from, path).physical]);
    const walked: string[] = [];
    for (const root of roots) {
      const credential = this.protectedAt({ named: root, physical: root });
      if (credential) return credential;
      if (fileKindAt(root) !== "folder" || walked.some((folder) => isInside(folder, root))) continue;
      for (const location of this.#credentials.below(root)) {
        const reached = this.#protectedIn(location);
        if (reached) return reached;
      }
      if (!followsLinks) continue;
      walked.push(root);
      for (const { path: inner, entry } of walk(root, (name, isFolder) => isFolder && Boolean(skips?.(name, true)))) {
        if (entry.isSymbolicLink()) roots.add(this.links.locationOf(dirname(inner), entry.name).physical);
        if (++this.#searched <= MAX_SEARCHED_FOR_LINKS) continue;
        this.unsearched.push(command);
        break;
      }
    }
    return null;
  }

  /**
   * The credential at the location. `null` if it is missing or an empty folder, or if rules allow each of its files.
   */
  #protectedIn(location: FileLocation): FileLocation | null {
    const credential = this.#existing(this.protectedAt(location));
    if (!credential || fileKindAt(location.physical) !== "folder") return credential;
    for (const { path, entry } of walk(location.physical))
      if (!entry.isDirectory() && this.protectedAt({ named: path, physical: path })) return credential;
    return null;
  }

  /** The reason names each credential, so that "don't ask again" for one does not cover the others. */
  #objection(credentials: readonly (FileLocation | null)[], what: string): Verdict {
    const userHome = resolve(this.folders.userHome);
    const shown = (path: string) => (isInside(userHome, path) ? `~/${displayPath(userHome, path)}` : path);
    const [path, ...others] = new Set(credentials.flatMap((credential) => (credential ? shown(credential.named) : [])));
    if (!path) return null;
    const rule = JSON.stringify({ tool: "read", path, decision: "allow" });
    const rest = others.length > 0 ? ` (also ${oneLine(others.join(", "), 500)})` : "";
    return askAboutSecrets(`${path} ${what}${rest}`, `No flag allows this, but the rule ${rule} would`);
  }
}

export const quoteCommand = (command: Invocation): string =>
  `\`${oneLine(command.map(({ text }) => text).join(" "), 80)}\``;
