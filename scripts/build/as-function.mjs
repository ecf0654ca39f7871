import { init, parse } from "es-module-lexer";
import { transform } from "esbuild";

/** Turns a chunk from an ES module into one function, which src/cli/loader compiles as a script and then calls. */
export async function asFunction(chunk) {
  await init;
  // A script that is compiled from a cache cannot use `import()`.
  const dynamicImports = parse(chunk)[0].filter(({ d: openingParenthesis }) => openingParenthesis >= 0);
  const cuts = dynamicImports.map(({ ss: start }) => start + "import".length);
  const renamed = [0, ...cuts].map((from, at) => chunk.slice(from, cuts[at])).join("Module__");
  const { code } = await transform(renamed, {
    format: "cjs",
    target: "node20.19",
    minifyWhitespace: true,
    define: { "import.meta.url": "moduleUrl__" },
    logLevel: "warning",
  });
  return `(function(module,require,importModule__,moduleUrl__){"use strict";${asAscii(code)}\n})`;
}

/**
 * One other character would make V8 hold the whole source at two bytes each. esbuild leaves such characters only in
 * regular expressions and `String.raw` patterns, where an escape means the same.
 */
const asAscii = (code) =>
  code.replace(/[\x80-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
