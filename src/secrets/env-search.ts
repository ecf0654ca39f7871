// Searches folders for env files.
import { join } from "node:path";
import { mapWithPauses } from "../base/async.ts";
import { changeStampOf } from "../base/change-stamp.ts";
import { entriesOf } from "../base/glob.ts";
import { wordSet } from "../base/text.ts";
import { isEnvFile } from "./env-file.ts";

const MAX_FOLDERS = 2000;
const SKIPPED_FOLDERS = wordSet(".git .cache .venv __pycache__ node_modules site-packages target vendor venv");

interface Listing {
  envFiles: string[];
  folders: string[];
}

export const envFilesBelow = (roots: readonly string[]): string[] => envFilesOf(listingsBelow(roots, listingOf));

/** A search that is repeated only after `expire`, and then reads only the folders that have changed. */
export class EnvSearch {
  readonly #known = new Map<string, { stamp: string | null; listing: Listing }>();
  #found: string[] | undefined;

  constructor(private readonly root: string) {}

  /** Lists the folders ahead of the search, with pauses, so that a request to the model does not wait for it. */
  async prepare(): Promise<void> {
    const list = (folder: string) => (this.#found ? { envFiles: [], folders: [] } : this.#currentListing(folder));
    await mapWithPauses(listingsBelow([this.root], list), () => {});
  }

  files(): string[] {
    this.#found ??= envFilesOf(listingsBelow([this.root], (folder) => this.#currentListing(folder)));
    return this.#found;
  }

  expire(): void {
    this.#found = undefined;
  }

  #currentListing(folder: string): Listing {
    const [known, stamp] = [this.#known.get(folder), changeStampOf(folder)];
    const listing = stamp && known?.stamp === stamp ? known.listing : listingOf(folder);
    this.#known.set(folder, { stamp, listing });
    return listing;
  }
}

const envFilesOf = (listings: Iterable<Listing>) => [...listings].flatMap(({ envFiles }) => envFiles);

/** Goes breadth first, so that the limit on folders drops the deepest. */
function* listingsBelow(roots: readonly string[], list: (folder: string) => Listing): Generator<Listing> {
  const queue = [...roots];
  for (const folder of queue) {
    const listing = list(folder);
    for (const inner of listing.folders) if (queue.length < MAX_FOLDERS) queue.push(inner);
    yield listing;
  }
}

function listingOf(folder: string): Listing {
  const listing: Listing = { envFiles: [], folders: [] };
  for (const entry of entriesOf(folder)) {
    if (!entry.isDirectory()) {
      if (isEnvFile(entry.name)) listing.envFiles.push(join(folder, entry.name));
    } else if (!SKIPPED_FOLDERS.has(entry.name)) listing.folders.push(join(folder, entry.name));
  }
  return listing;
}
