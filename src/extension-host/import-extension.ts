import { register } from "node:module";
import { basename, dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { messageOf } from "../base/errors.ts";
import { physicalPath } from "../base/paths.ts";
import { requireFromNode } from "../base/require-from-node.ts";
import type { Extension } from "../contract/host.ts";
import type { FoundExtension } from "./discover.ts";

interface ImportedExtension {
  name: string;
  /** The URL prefix of the extension's code in a stack trace. */
  url: string;
  warn(text: string): void;
}

/** Imports extensions for one runtime, and recognizes their code in a stack trace. */
export class ExtensionImporter {
  readonly #imported = new Map<string, ImportedExtension>();

  async import(found: FoundExtension, warn: ImportedExtension["warn"]): Promise<Extension> {
    const { name, folder, file } = found;
    if (file && /ts$/i.test(file)) throw new Error("It is TypeScript. Compile it to JavaScript.");
    // A module hook starts a thread, so it is registered only when the first extension is imported.
    if (this.#imported.size === 0) register("./resolver.js", pathToFileURL(requireFromNode.resolve("covey/api")));
    this.#imported.set(name, { name, warn, url: urlOf(found) });
    const from = pathToFileURL(join(folder, "package.json")).href;
    const specifier = file ? pathToFileURL(file).href : `covey-package:${new URLSearchParams({ name, from })}`;
    const { default: extension }: { default: Extension } = await import(specifier);
    if (typeof extension !== "function") throw new Error("Its default export is not a function.");
    return extension;
  }

  /** The error's message, prefixed with the file and line if an extension threw it. */
  describe(error: unknown): string {
    const location = this.#originOf(error)?.location;
    return location ? `${location}: ${messageOf(error)}` : messageOf(error);
  }

  /**
   * Warns about an uncaught error if an extension threw it. Returns whether one did, in which case Covey can continue.
   */
  reportIfFromExtension(error: unknown): boolean {
    const origin = this.#originOf(error);
    origin?.warn(`The extension ${origin.name} left an error uncaught. ${this.describe(error)}`);
    return origin !== undefined;
  }

  #originOf(error: unknown): (ImportedExtension & { location: string }) | undefined {
    for (const [, url = "", line] of String((error as Error)?.stack).matchAll(/(file:\S+):(\d+):\d+/g)) {
      const owner = [...this.#imported.values()].find((extension) => url.startsWith(extension.url));
      if (owner) return { ...owner, location: `${basename(url)}:${line}` };
    }
    return undefined;
  }
}

function urlOf({ name, folder, file }: FoundExtension): string {
  if (file && dirname(file) === folder) return pathToFileURL(physicalPath(folder, file)).href;
  return `${pathToFileURL(physicalPath(folder, file ? dirname(file) : join("node_modules", name))).href}/`;
}
