// Builds the command's chunks as scripts, each with V8's compiled code beside it. src/cli/load-program.ts loads them.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { setFlagsFromString } from "node:v8";
import { Script } from "node:vm";
import { build, transform } from "esbuild";

const lentImport = {
  name: "lent-import",
  setup(bundler) {
    bundler.onResolve({ filter: /\/import-module\.ts$/ }, () => ({ path: "covey:import-module", external: true }));
  },
};

/** Returns the bundle's metafile. */
export async function buildProgram(options) {
  // esbuild splits only modules, so they become scripts afterwards.
  const { outputFiles, metafile } = await build({
    ...options,
    entryPoints: ["src/cli/program.ts"],
    outdir: "dist/program",
    define: { "import.meta.url": "__entryUrl" },
    plugins: [...options.plugins, lentImport],
    write: false,
  });
  const asScript = { format: "cjs", supported: { "dynamic-import": false }, minifyWhitespace: true };
  await Promise.all(
    outputFiles.map(async ({ path, text }) => {
      const { code } = await transform(text, asScript);
      const script = `(function (module, require, __entryUrl) {"use strict";${code}})`;
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, script);
      writeFileSync(`${path}.${process.version}-${process.arch}`, compiledWhole(script));
    }),
  );
  return metafile;
}

/** V8 would leave each function until its first call. It takes code back only under the flags with which it was saved. */
function compiledWhole(source) {
  setFlagsFromString("--no-lazy");
  const script = new Script(source);
  setFlagsFromString("--lazy");
  return script.createCachedData();
}
