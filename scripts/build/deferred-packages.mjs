// Keeps large packages, and some of Node's modules, out of every start. The loader runs them at their first use.
import { basename } from "node:path";

/** Each package, with exports that together reach all of its files that Covey uses. */
const PACKAGES = {
  zod: "strictObject, toJSONSchema, prettifyError",
  unbash: "parse",
  "jsonc-parser": "parse",
};

const NODE_MODULES = ["node:fs/promises", "node:readline", "node:readline/promises"];

/** esbuild groups files by the entry points that reach them, so an entry point gives each package its own chunk. */
export const deferredPackages = {
  name: "deferred-packages",
  setup(bundler) {
    for (const name of Object.keys(PACKAGES)) bundler.initialOptions.entryPoints[name] = `deferred:${name}`;
    bundler.onResolve({ filter: /^deferred:/ }, ({ path }) => ({ path: path.split(":")[1], namespace: "deferred" }));
    bundler.onLoad({ filter: /./, namespace: "deferred" }, ({ path }) => ({
      contents: `export { ${PACKAGES[path]} } from "${path}";`,
      resolveDir: process.cwd(),
    }));
  },
};

const isDeferred = (input) => Object.keys(PACKAGES).some((name) => input.startsWith(`node_modules/${name}/`));

/** What the loader defers: those modules of Node's, and the chunks that hold nothing but those packages. */
export const deferredImportsIn = ({ outputs }) => [
  ...NODE_MODULES,
  ...Object.entries(outputs)
    .filter(([, { inputs, entryPoint }]) => !entryPoint && Object.keys(inputs).every(isDeferred))
    .map(([path]) => `./${basename(path)}`),
];
