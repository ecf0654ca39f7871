// Compiling the program would take two fifths of a start. So the build stores V8's compiled code beside each chunk, which
// Node 20 can take only for a script, not for a module.
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { Script } from "node:vm";
import { importModule } from "../base/import-module.ts";

type Chunk = (module: { exports: object }, require: (specifier: string) => object, url: string) => void;

export function loadProgram(entryUrl: string): typeof import("./program.ts") {
  const requirePackage = createRequire(entryUrl);
  const loaded = new Map<string, { exports: object }>();

  function load(file: URL): object {
    const known = loaded.get(file.href);
    if (known) return known.exports;
    const module = { exports: {} };
    loaded.set(file.href, module);
    // Another Node finds no code of its own, and compiles the chunk.
    const code = new URL(`${file}.${process.version}-${process.arch}`);
    const cachedData = existsSync(code) ? readFileSync(code) : undefined;
    const chunk: Chunk = new Script(readFileSync(file, "utf8"), { filename: file.href, cachedData }).runInThisContext();
    chunk(module, (specifier) => resolve(specifier, file), entryUrl);
    return module.exports;
  }

  function resolve(specifier: string, from: URL): object {
    if (specifier === "covey:import-module") return { importModule };
    return specifier.startsWith(".") ? load(new URL(specifier, from)) : requirePackage(specifier);
  }

  return load(new URL("program/program.js", entryUrl)) as ReturnType<typeof loadProgram>;
}
