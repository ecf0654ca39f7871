import { existsSync } from "node:fs";
import { dirname, extname, join } from "node:path";
import { fileURLToPath } from "node:url";
import * as z from "zod";
import { untilAborted } from "../base/async.ts";
import { lazySchema, type Parsed } from "../base/lazy-schema.ts";
import { displayPath, isInside } from "../base/paths.ts";
import { oneLine } from "../base/text.ts";
import type { ServerKind } from "../languages/catalogue.ts";
import { textOf } from "../languages/documents.ts";
import type { LanguageServer } from "../languages/language-server.ts";
import { type CodeSymbol, type Location, type Position, SYMBOL_KINDS } from "../languages/protocol.ts";
import type { LanguageServers } from "../languages/servers.ts";
import { readExisting } from "./files/files.ts";
import { defineTool, type Tool } from "./tool.ts";
import { locate, type ToolContext } from "./tool-context.ts";

const MAX_RESULTS = 200;
const SEVERITIES = ["error", "warning", "note"];
const STILL_SCANNING =
  "[This may be incomplete: the language server has not reported the end of its scan of the project. Ask again later, or check with grep.]";

const parameters = lazySchema(() =>
  z.strictObject({
    action: z.enum(["definition", "references", "symbols", "diagnostics"]),
    path: z.string().min(1),
    symbol: z.string().trim().optional().describe("With symbols, searches the project"),
    line: z.int().min(1).optional(),
  }),
);

type Input = Parsed<typeof parameters>;

/** The `code_intel` tool, or an empty list if no language server is available. */
export function codeIntelTools(kinds: readonly ServerKind[], servers: LanguageServers, isTrusted: boolean): Tool[] {
  if (kinds.length === 0) return [];
  const kindFor = (path: string) => kinds.find(({ extensions }) => extensions.includes(extname(path).toLowerCase()));
  const known = [...new Set(kinds.flatMap(({ extensions }) => extensions))].join(" ");
  const tool = defineTool({
    name: "code_intel",
    description: `Language server for ${known}`,
    parameters,
    access({ path }) {
      const kind = kindFor(path);
      return kind?.isAutoDetected && !isTrusted ? { kind: "program", program: kind.command } : { kind: "read", path };
    },
    isReadOnly: () => true,
    async run(input, context) {
      const [file, kind] = [locate(context, input.path), kindFor(input.path)];
      if (!kind)
        throw new Error(
          `No language server here knows "${input.path}". Use read and grep. This tool needs the path of a file that ends in ${known}, even to search the project.`,
        );
      if (!context.mayRead(file))
        throw new Error(`Refused: ${input.path} holds credentials, or a rule forbids reading it.`);
      readExisting(file, input.path, context);
      // A language server that starts before the worktree has its dependencies would find none of them.
      await untilAborted(context.ready(), context.signal);
      const request = servers.use(kind, context, async (server) => {
        server.documents.refresh(
          new Map([...context.changes.credited].filter(([path]) => isInside(context.cwd, path))),
        );
        const isOutline = input.action === "symbols" && !input.symbol;
        const isComplete = isOutline || (await server.awaitScan(file, context.signal));
        return { lines: await answer(server, file, input, context), isComplete };
      });
      const { lines, isComplete } = await untilAborted(request, context.signal);
      const more = lines.length > MAX_RESULTS ? [`[${lines.length - MAX_RESULTS} more]`] : [];
      const text = [...lines.slice(0, MAX_RESULTS), ...more].join("\n") || `No ${input.action} found.`;
      const isAboutProject = input.action === "references" || (input.action === "symbols" && input.symbol);
      const doubt = isComplete ? isAboutProject && missingProjectNote(kind, file) : STILL_SCANNING;
      return { text: doubt ? `${text}\n${doubt}` : text };
    },
  });
  return [tool];
}

function missingProjectNote({ projectFiles }: ServerKind, file: string): string | undefined {
  if (!projectFiles) return undefined;
  for (let below = file; below !== dirname(below); below = dirname(below))
    if (projectFiles.some((name) => existsSync(join(dirname(below), name)))) return undefined;
  return `[This may be incomplete: without a ${projectFiles[0]}, the language server may know only the files that it was asked about. Check with grep.]`;
}

async function answer(server: LanguageServer, file: string, input: Input, context: ToolContext): Promise<string[]> {
  const { action, symbol } = input;
  const { signal } = context;
  if (action === "diagnostics") {
    const found = (await server.diagnostics(file, signal)).filter(({ severity = 1 }) => severity <= SEVERITIES.length);
    return found.map(
      ({ range: { start }, severity = 1, message }) =>
        `${displayPath(context.cwd, file)}:${start.line + 1}:${start.character + 1}: ${SEVERITIES[severity - 1]}: ${message}`,
    );
  }
  if (action === "symbols")
    return (await server.symbols(file, symbol, signal)).flatMap((match) => describeSymbol(match, context));
  const locations = await server.locate(action, file, positionOf(input, textOf(file)), signal);
  return locations.flatMap((location) =>
    describeLocation(location, context, (found, line) => oneLine(linesOf(textOf(found))[line] ?? "", 200)),
  );
}

const linesOf = (text: string) => text.split(/\r\n|\r|\n/);

/** The position to ask the server about. Models count columns badly, so they name the symbol instead. */
function positionOf({ action, path, symbol, line }: Input, text: string): Position {
  if (!symbol) throw new Error(`For ${action}, give the "symbol".`);
  const word = new RegExp(`(?<![\\w$])${symbol.replace(/[^\w]/g, "\\$&")}(?![\\w$])`);
  const lines = linesOf(text);
  const isInCode = (lineText: string) => word.test(lineText) && !/^\s*(\/\/|\/?\*|# )/.test(lineText);
  const at = line ? line - 1 : lines.findIndex(isInCode);
  const column = lines[at]?.search(word) ?? -1;
  if (column < 0) throw new Error(`"${symbol}" is not ${line ? `on line ${line} of` : "in"} ${path}.`);
  // In "a.b", the symbol meant is b.
  return { line: at, character: column + symbol.lastIndexOf(".") + 1 };
}

/** Returns no line for a file that the agent may not read. */
function describeLocation(
  { uri, range }: Location,
  context: ToolContext,
  describe: (file: string, line: number) => string,
): string[] {
  const line = range?.start.line ?? 0;
  if (!uri.startsWith("file:")) return [`${uri}:${line + 1}`];
  const file = fileURLToPath(uri);
  return context.mayRead(file) && existsSync(file)
    ? [`${displayPath(context.cwd, file)}:${line + 1}: ${describe(file, line)}`]
    : [];
}

function describeSymbol(
  { name, kind, location, selectionRange, children = [] }: CodeSymbol,
  context: ToolContext,
): string[] {
  const label = `${SYMBOL_KINDS[kind - 1] ?? "symbol"} ${name}`;
  if (location) return describeLocation(location, context, () => label);
  const inner = children.flatMap((child) => describeSymbol(child, context)).map((line) => `  ${line}`);
  return [`${(selectionRange?.start.line ?? 0) + 1}: ${label}`, ...inner];
}
