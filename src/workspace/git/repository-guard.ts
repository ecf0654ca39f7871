// Keeps Covey's own git commands from running the programs that an untrusted repository's settings name.
import { messageOf } from "../../base/errors.ts";
import type { Checkout } from "../../store/folders.ts";
import type { GitGuard, Restrictions } from "./git.ts";
import type { GitInspector } from "./inspector.ts";
import { describeProgram, fetchBlockerOf, NO_FETCHING } from "./programs.ts";

const NO_RESTRICTIONS: Restrictions = { config: [], env: {}, explain: () => "" };

/** Which configured programs git may run. Auto mode allows all filters, because it allows any command anyway. */
export type GitTrust = "everything" | "filters" | "nothing";

export class RepositoryGuard implements GitGuard {
  constructor(
    private readonly inspector: GitInspector,
    private readonly trust: () => GitTrust,
  ) {}

  async restrictionsFor(checkout: Checkout, subcommand: string): Promise<Restrictions> {
    const trust = this.trust();
    if (trust === "everything" || subcommand === "config") return NO_RESTRICTIONS;
    const inspecting =
      subcommand === "add" || subcommand === "status"
        ? this.inspector.withSubmodules(checkout)
        : Promise.all([this.inspector.inspect(checkout)]);
    const repositories = await inspecting.catch((error) => {
      throw new Error(`git ${subcommand} did not run, as ${describeUnreadable(error)}.`);
    });
    // Merge drivers need no override here: `mergeTrees` replaces every one of them.
    const blocked = repositories
      .flatMap(({ programs }) => programs.settings)
      .filter(({ kind }) => kind !== "merge" && (kind !== "filter" || trust === "nothing"));
    const filters = blocked.filter(({ kind }) => kind === "filter");
    const fetchBlocker = repositories.map(({ programs }) => fetchBlockerOf(programs)).find(Boolean);
    return {
      // A required filter with no command makes git fail at the first file that needs it, so no file is stored
      // unfiltered.
      config: [
        ...blocked.flatMap(({ overrides }) => overrides),
        ...filters.map(({ driver }) => `filter.${driver}.required=true`),
      ],
      env: fetchBlocker ? NO_FETCHING : {},
      explain(stderr) {
        const cause = filters.find(({ driver = "" }) => stderr.includes(driver)) ?? fetchBlocker;
        return cause ? `. Covey holds back a ${cause.kind}, as ${describeProgram(cause)}` : "";
      },
    };
  }

  get trustsEverything(): boolean {
    return this.trust() === "everything";
  }

  /** Returns a clause that says why git may not push or fetch, or `null` if it may. */
  async whyNoTransfer(checkout: Checkout): Promise<string | null> {
    if (this.trustsEverything) return null;
    const { programs } = await this.inspector.inspect(checkout);
    const program = programs.settings.find(({ kind, overrides }) => kind === "fetch" && overrides.length === 0);
    return program ? describeProgram(program) : null;
  }

  /** Returns a clause that says why no snapshot can be taken of the working tree, or `null` if one can. */
  async whyNoSnapshot(checkout: Checkout): Promise<string | null> {
    const trust = this.trust();
    if (trust === "everything") return null;
    try {
      const repositories = await this.inspector.withSubmodules(checkout);
      const filter = trust === "nothing" && (await this.inspector.filterInUse(repositories));
      return filter ? describeProgram(filter) : null;
    } catch (error) {
      return describeUnreadable(error);
    }
  }
}

export const gitTrustOf = (isTrusted: boolean, mode: string): GitTrust =>
  isTrusted ? "everything" : mode === "auto" ? "filters" : "nothing";

/** Returns a clause to embed in a sentence. */
export const describeUnreadable = (error: unknown): string =>
  `this project is not trusted ("covey trust"), and its git settings could not be checked: ${messageOf(error)}`;
