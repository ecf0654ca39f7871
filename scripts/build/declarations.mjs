import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import ts from "typescript";

/**
 * Writes type declarations into dist/types, for `entries` and every file that their types import. Transpiling one file
 * at a time is far quicker than tsc.
 */
export function writeDeclarations(entries) {
  const files = new Set(entries);
  for (const fileName of files) {
    const { outputText, diagnostics } = ts.transpileDeclaration(readFileSync(fileName, "utf8"), {
      fileName,
      reportDiagnostics: true,
    });
    if (diagnostics.length > 0)
      throw new Error(`${fileName}: ${ts.flattenDiagnosticMessageText(diagnostics[0].messageText, "\n")}`);
    const text = outputText.replace(/(?<=from ")(.+)\.ts(?=")/g, (path, stem) => {
      files.add(join(dirname(fileName), path));
      return `${stem}.js`;
    });
    const target = fileName.replace(/^src(.*)\.ts$/, "dist/types$1.d.ts");
    mkdirSync(dirname(target), { recursive: true });
    writeFileSync(target, text);
  }
}
