// Bundles src/ into dist/. Each dynamic import becomes a chunk, so Covey loads only what it uses.
import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { build } from "esbuild";
import { asFunction } from "./build/as-function.mjs";
import { writeDeclarations } from "./build/declarations.mjs";
import { deferredCode } from "./build/deferred-code.mjs";
import { deferredImportsIn, deferredPackages } from "./build/deferred-packages.mjs";
import { withFasterSpreads } from "./build/faster-spreads.mjs";
import { precompile } from "./build/precompile.mjs";

const COMMAND = "src/cli/entries.ts";

const readManifest = (folder) => JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));

/**
 * Puts all the code that the command needs to start in one chunk, which loads about a seventh faster than the two dozen
 * that esbuild would make. esbuild groups files by the dynamic imports that reach them, so each dynamic import of
 * Covey's own code goes through a stub that also imports the whole command.
 */
const oneStartChunk = {
  name: "one-start-chunk",
  setup(bundler) {
    bundler.onResolve({ filter: /^\..*\.ts$/ }, ({ kind, path, resolveDir }) =>
      kind === "dynamic-import" ? { path: relative(".", join(resolveDir, path)), namespace: "stub" } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: "stub" }, ({ path }) => ({
      contents: `import "./${COMMAND}"; export * from ${JSON.stringify(`./${path}`)};`,
      resolveDir: process.cwd(),
    }));
  },
};

const TEMPORAL_CLIENT = "temporal-client";

/** Temporal's client is large, so the chunks of the command and of the library import one copy of it. */
const sharedTemporalClient = {
  name: "shared-temporal-client",
  setup(bundler) {
    bundler.onResolve({ filter: /\/temporal-client\.ts$/ }, () => ({ path: "#temporal-client", external: true }));
  },
};

const { dependencies, peerDependencies } = readManifest(".");
const options = {
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20.19",
  mainFields: ["module", "main"],
  minifySyntax: true,
  minifyWhitespace: true,
  loader: { ".md": "text", ".css": "text", ".wasm": "binary" },
  external: Object.keys({ ...dependencies, ...peerDependencies }),
  outdir: "dist",
  // Bundled CommonJS packages call require() for Node's own modules.
  banner: {
    js: 'import { createRequire as __require_ } from "node:module"; const require = __require_(import.meta.url);',
  },
  metafile: true,
  logLevel: "warning",
};

rmSync("dist", { recursive: true, force: true });
// The command is bundled by itself, so that the library does not load it.
const { metafile: command, outputFiles } = await build({
  ...options,
  entryPoints: { entries: COMMAND },
  outdir: "dist/command",
  banner: {},
  write: false,
  plugins: [sharedTemporalClient, oneStartChunk, deferredPackages, deferredCode(COMMAND)],
});
const chunks = await Promise.all(outputFiles.map(({ text }) => asFunction(withFasterSpreads(text))));
mkdirSync("dist/command", { recursive: true });
const buildId = createHash("sha256").update(chunks.join("")).digest("hex").slice(0, 16);
// As with the other chunks' hashes, a running Covey must not find the deferred code of a build that has replaced its own.
for (const [at, { path }] of outputFiles.entries())
  writeFileSync(path.replace(/(?<=\/deferred(-policy)?)\.js$/, `-${buildId}.js`), chunks[at]);
await build({
  ...options,
  entryPoints: { covey: "src/cli/main.ts", start: "src/cli/start.ts" },
  // Node starts a CommonJS file sooner than an ES module.
  format: "cjs",
  outExtension: { ".js": ".cjs" },
  splitting: false,
  banner: {},
  define: {
    "import.meta.dirname": "__dirname",
    "import.meta.filename": "__filename",
    "import.meta.url": "__filename",
    DEFERRED: JSON.stringify(deferredImportsIn(command)),
    BUILD_ID: JSON.stringify(buildId),
  },
});
const { metafile: modules } = await build({
  ...options,
  entryPoints: {
    library: "src/library/index.ts",
    api: "src/api/index.ts",
    resolver: "src/extension-host/resolver.ts",
    "stamp-worker": "src/checkpoints/record/stamp-worker.ts",
    "script-worker": "src/extensions/workflow/sandbox/worker.ts",
  },
  chunkNames: "chunks/[name]-[hash]",
  plugins: [sharedTemporalClient],
});
const { metafile: temporal } = await build({
  ...options,
  entryPoints: { [TEMPORAL_CLIENT]: "src/remote/temporal-client.ts" },
  mainFields: ["main"],
  // The command's chunks load it with `require`, which cannot load an ES module on Node 22 before 22.12.
  format: "cjs",
  outExtension: { ".js": ".cjs" },
  splitting: false,
  banner: {},
});

await precompile();
writeDeclarations(["src/library/index.ts", "src/api/index.ts"]);

const bundled = Object.keys({ ...command.inputs, ...modules.inputs, ...temporal.inputs }).flatMap(
  (path) => path.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? [],
);
writeFileSync(
  "dist/THIRD-PARTY-NOTICES.txt",
  [...new Set(bundled)]
    .sort()
    .map(notice)
    .join(`\n${"-".repeat(80)}\n\n`),
);

function notice(folder) {
  const { name, version, license } = readManifest(folder);
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
  const texts = files.map((file) => readFileSync(join(folder, file), "utf8"));
  return [`${name} ${version} (${license})\n`, ...texts].join("\n");
}
