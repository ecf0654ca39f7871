// Loads the command's chunks in Node's place, because Node 20 cannot cache the compiled code of a module.
import { isBuiltin } from "node:module";
import { pathToFileURL } from "node:url";
import { requireFromNode } from "../../base/require-from-node.ts";
import { userDirectoryOf } from "../../base/user-directory.ts";
import type * as Entries from "../entries.ts";
import { ChunkFiles } from "./chunk-files.ts";
import { CompileCache } from "./compile-cache.ts";

/** A hash of all chunks, which the build fills in. */
declare const BUILD_ID: string;
/** What is imported at every start but loaded only at its first use, which the build also fills in. */
declare const DEFERRED: string[];

const isChunk = (specifier: string) => specifier.startsWith("./");

/** A shorter run is not worth the time and memory that it takes to outlast an upgrade. */
const LONG_RUN_MS = 2000;

/** Each chunk is one function in ASCII, in the form that scripts/build/as-function.mjs gives it. */
export function loadCommand(): typeof Entries {
  const folder = import.meta.dirname;
  const url = pathToFileURL(import.meta.filename).href;
  const cache = new CompileCache(folder, userDirectoryOf(process.env), BUILD_ID);
  process.once("exit", () => cache.save());
  const files = new ChunkFiles(`${folder}/command`);
  setTimeout(() => files.keepUnread(), LONG_RUN_MS).unref();
  const loaded = new Map<string, object>();
  const loading = new Set<string>();

  function loadChunk(name: string): object {
    const known = loaded.get(name);
    if (known) return known;
    if (loading.has(name))
      throw new Error(`${name} uses deferred code as it loads. Name that file in scripts/build/deferred-code.mjs.`);
    const path = `${folder}/command/${name}`;
    const run = cache.compile(name, files.read(name), path).runInThisContext();
    const chunk = { exports: {} };
    loading.add(name);
    try {
      run(chunk, requireModule, importModule, url);
    } finally {
      loading.delete(name);
    }
    loaded.set(name, chunk.exports);
    return chunk.exports;
  }
  /** `./<chunk>#<path>` stands for one source file in a chunk of deferred code. */
  function requireModule(specifier: string): object {
    const [name = "", file] = specifier.split("#");
    if (isChunk(name) && file)
      return loadedAtFirstUse(() => Reflect.get(loadChunk(`${name.slice("./".length)}-${BUILD_ID}.js`), file));
    const load = () => (isChunk(name) ? loadChunk(name.slice("./".length)) : requireFromNode(specifier));
    return DEFERRED.includes(specifier) ? loadedAtFirstUse(load) : load();
  }
  const importModule = async (specifier: string) =>
    isChunk(specifier) || isBuiltin(specifier) ? requireModule(specifier) : import(specifier);

  return loadChunk("entries.js") as typeof Entries;
}

/** Stands for a module's exports. The first read of one loads the module, and later reads no longer pass the proxy. */
function loadedAtFirstUse(load: () => object): object {
  const exports: object = Object.create(
    new Proxy({}, { get: (_, name) => Reflect.get(Object.setPrototypeOf(exports, load()), name) }),
  );
  return exports;
}
