// Adds an MCP server to a settings file or to .mcp.json, or removes one. Comments and layout stay as they are.
import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { createScanner, findNodeAtLocation, parseTree } from "jsonc-parser";
import { dig, isObject } from "../base/json.ts";
import { editFile, withValue } from "./edit-file.ts";
import { parseJsonc, parseSettings, readSettingsFile } from "./parse.ts";

/** The servers in the file, by name, as they are written. Throws if the file is not JSON. */
export function serversInFile(file: string): Record<string, unknown> {
  const servers = dig(parseJsonc(readSettingsFile(file) ?? "", file), "mcpServers");
  return isObject(servers) ? servers : {};
}

/** A new file is readable only by the user if `isPrivate`, since a server's headers and variables may hold secrets. */
export function saveServer(file: string, name: string, server: object, { isPrivate }: { isPrivate: boolean }): void {
  parseSettings(JSON.stringify({ mcpServers: { [name]: server } }), "The server");
  mkdirSync(dirname(file), { recursive: true, ...(isPrivate && { mode: 0o700 }) });
  // It goes first. At the end it would come between the last entry and a comment on that entry's line.
  const first = { getInsertionIndex: () => 0 };
  editFile(file, isPrivate ? 0o600 : 0o666, (text) => withValue(text, ["mcpServers", name], server, first));
}

/** The parser's own removal would also take the comments between this server and its neighbour. */
export function deleteServer(file: string, name: string): void {
  editFile(file, 0o600, (text) => {
    const tree = parseTree(text);
    const entry = tree && findNodeAtLocation(tree, ["mcpServers", name])?.parent;
    if (!entry) return text;
    const siblings = entry.parent?.children ?? [];
    const previous = siblings[siblings.indexOf(entry) - 1];
    const end = entry.offset + entry.length;
    const comma = commaAfter(text, end) ?? (previous && commaAfter(text, previous.offset + previous.length));
    const withoutComma = (from: number, to: number) =>
      comma !== undefined && comma >= from && comma < to
        ? text.slice(from, comma) + text.slice(comma + 1, to)
        : text.slice(from, to);
    const [before, after] = [withoutComma(0, entry.offset), withoutComma(end, text.length)];
    const lineStart = before.lastIndexOf("\n") + 1;
    const isLineEmpty = !before.slice(lineStart).trim() && /^[ \t]*\n/.test(after);
    return isLineEmpty ? before.slice(0, lineStart) + after.slice(after.indexOf("\n") + 1) : before + after;
  });
}

/** Where the next token is, if that is a comma. */
function commaAfter(text: string, offset: number): number | undefined {
  const scanner = createScanner(text, true);
  scanner.setPosition(offset);
  scanner.scan();
  return text[scanner.getTokenOffset()] === "," ? scanner.getTokenOffset() : undefined;
}
