import { readFileSync, statSync } from "node:fs";
import { codeOf, messageOf, UsageError } from "./errors.ts";
import { megabytes } from "./text.ts";

/** The text of a file that a person wrote for Covey, without BOM and with LF line ends; `null` if there is none. */
export function readUserFile(path: string, maxBytes: number): string | null {
  try {
    const stats = statSync(path);
    if (!stats.isFile()) throw new Error("it is not a file");
    if (stats.size > maxBytes) throw new Error(`it is larger than the limit of ${megabytes(maxBytes)}. Shorten it`);
    const text = new TextDecoder().decode(readFileSync(path));
    if (text.includes("\0")) throw new Error("it is not UTF-8 text. Save it as UTF-8");
    return text.replace(/\r\n?/g, "\n");
  } catch (error) {
    if (codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR") return null;
    throw new UsageError(`Cannot read ${path}: ${messageOf(error)}.`);
  }
}
