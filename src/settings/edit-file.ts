// Changes a settings file or .mcp.json. Comments and layout stay as they are.
import { existsSync, readFileSync, rmSync } from "node:fs";
import { applyEdits, type JSONPath, type ModificationOptions, modify, parseTree } from "jsonc-parser";
import { codeOf } from "../base/errors.ts";
import { CANNOT_REPLACE, rewriteFile, writeWhole } from "../base/whole-files.ts";
import { readSettingsFile } from "./parse.ts";

/** `change` sees the text with LF and no BOM. The file keeps its own line ends and BOM. */
export function editFile(file: string, modeIfNew: number, change: (text: string) => string): void {
  const text = change(readSettingsFile(file) ?? "");
  const old = existsSync(file) ? readFileSync(file, "utf8") : "";
  const bom = old.startsWith("\uFEFF") ? "\uFEFF" : "";
  const copy = `${file}.before-change`;
  rewriteFile(file, bom + (old.includes("\r\n") ? text.replaceAll("\n", "\r\n") : text), {
    modeIfNew,
    beforeOverwrite(_, versions) {
      try {
        writeWhole(copy, versions.old, 0o600);
      } catch (error) {
        // A file in a read-only folder can still be changed, though it can have no copy.
        if (CANNOT_REPLACE.includes(codeOf(error) ?? "")) return () => {};
        throw error;
      }
      return () => rmSync(copy, { force: true });
    },
  });
}

/** Sets one value, with the indentation that the text already has. */
export function withValue(text: string, key: JSONPath, value: unknown, options: ModificationOptions = {}): string {
  const indent = /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";
  const formattingOptions = { insertSpaces: !indent.includes("\t"), tabSize: indent.length };
  const whole = parseTree(text) ? text : `${text}${/[^\n]$/.test(text) ? "\n" : ""}{}\n`;
  return applyEdits(whole, modify(whole, key, value, { ...options, formattingOptions }));
}
