import { existsSync } from "node:fs";
import { join } from "node:path";
import { changeStampOf } from "../../base/change-stamp.ts";
import type { Git } from "./git.ts";
import { type RawPath, splitNul } from "./raw-path.ts";
import { TrackedFiles } from "./tracked-files.ts";

const LIST_UNTRACKED = ["ls-files", "-z", "-v", "--others", "--exclude-standard"];
/** Git prints the untracked files first, each after "? ". */
const END_OF_UNTRACKED = /(?<![^\0])(?!\?)/;

interface FileListing {
  tracked: TrackedFiles;
  /** Those that are not ignored. A nested repository ends with a slash. */
  untracked: RawPath[];
}

/** Lists a working tree's files. It reads the tracked ones again only if the index has changed. */
export class FileLister {
  #last: { stamp: string; tracked: TrackedFiles } | undefined;

  async list(git: Git, gitDir: string, signal?: AbortSignal): Promise<FileListing> {
    // In a sparse checkout, an entry's tag also depends on whether its file exists.
    const stamp = !existsSync(join(gitDir, "info", "sparse-checkout")) && changeStampOf(join(gitDir, "index"));
    const known = this.#last?.stamp === stamp && this.#last.tracked;
    const text = await git.run(known ? LIST_UNTRACKED : [...LIST_UNTRACKED, "--stage"], { signal });
    const end = text.search(END_OF_UNTRACKED);
    const tracked = known || new TrackedFiles(text.slice(end));
    if (stamp) this.#last = { stamp, tracked };
    return { tracked, untracked: splitNul(text.slice(0, end)).map((line) => line.slice("? ".length)) };
  }
}
