import { isUtf8 } from "node:buffer";
import * as z from "zod";
import { lazySchema } from "../../base/lazy-schema.ts";
import { count, head, megabytes } from "../../base/text.ts";
import { defineTool, type ToolResult } from "../tool.ts";
import { locate, type ToolContext } from "../tool-context.ts";
import { readExisting } from "./files.ts";
import { describeNotebook, isNotebookPath, parseNotebook } from "./notebook.ts";
import { digestOf } from "./seen-files.ts";

const PAGE_LINES = 2000;
/** Providers accept an image of at most 5 MB in base64, which is this many bytes. */
const MAX_IMAGE_BYTES = 3_750_000;
const NEWLINE = 10;

/** An image's type is told from its first bytes, since providers reject an image whose declared type is wrong. */
const IMAGE_SIGNATURES: [mediaType: string, hex: RegExp][] = [
  ["image/png", /^89504e470d0a1a0a/],
  ["image/jpeg", /^ffd8ff/],
  ["image/gif", /^474946383[79]61/],
  ["image/webp", /^52494646.{8}57454250/],
];

export const read = defineTool({
  name: "read",
  description: "Read a text file, notebook or image.",
  parameters: lazySchema(() =>
    z.strictObject({
      path: z.string().min(1),
      offset: z.int().min(0).optional().describe("First line, from 1"),
      limit: z.int().min(1).optional().describe("Line count"),
    }),
  ),
  access: ({ path }) => ({ kind: "read", path }),
  isReadOnly: () => true,
  run({ path, offset, limit }, context) {
    const file = locate(context, path);
    const bytes = readExisting(file, path, context);
    return showFile({ path, file, bytes, offset, limit }, context, (first, next) =>
      context.seen.recordRead(file, digestOf(bytes), first, next),
    );
  },
});

export const imageTypeOf = (bytes: Buffer): string | undefined =>
  IMAGE_SIGNATURES.find(([, hex]) => hex.test(bytes.toString("hex", 0, 12)))?.[0];

type PageContext = Pick<ToolContext, "outputLimit" | "secrets">;

/** A file as a model gets it. `onShown` gets the first line shown, and the first after those or else `null`. */
export function showFile(
  {
    path,
    file,
    bytes,
    offset,
    limit = PAGE_LINES,
  }: { path: string; file: string; bytes: Buffer; offset?: number; limit?: number },
  context: PageContext,
  onShown: (first: number, next: number | null) => void,
): ToolResult {
  const mediaType = imageTypeOf(bytes);
  if (mediaType) {
    if (bytes.length > MAX_IMAGE_BYTES)
      throw new Error(`${path} is over ${megabytes(MAX_IMAGE_BYTES)}. Read a smaller copy.`);
    return { text: `The image ${path} follows.`, image: { mediaType, base64: bytes.toString("base64") } };
  }
  if (bytes.subarray(0, 8000).includes(0))
    throw new Error(`${path} is not UTF-8 text: it is binary or UTF-16. Inspect it with bash: file, iconv or xxd.`);
  if (bytes.length === 0) return { text: `${path} is empty.` };
  const first = offset || 1;
  const notebook = isNotebookPath(file) ? parseNotebook(bytes) : undefined;
  const content = notebook ? Buffer.from(describeNotebook(notebook)) : bytes;
  const pageOf = (maxChars: number) =>
    page(content, { first, maxLines: limit, maxChars, isNumbered: !notebook }, context);
  const { shown, total } = pageOf(context.outputLimit((maxChars) => pageOf(maxChars).shown.join("\n")));
  if (first > total) throw new Error(`The file has only ${count(total, "line")}.`);
  const next = first + shown.length;
  onShown(first, next <= total ? next : null);
  if (!isUtf8(bytes)) shown.push(describeBadEncoding(path, bytes));
  if (next <= total) shown.push(`[Lines ${first}-${next - 1} of ${total}. Continue with offset ${next}.]`);
  return { text: shown.join("\n"), isPaged: true };
}

function describeBadEncoding(path: string, bytes: Buffer): string {
  let line = 1;
  for (let start = 0, end = bytes.indexOf(NEWLINE); end >= 0 && isUtf8(bytes.subarray(start, end)); line++) {
    start = end + 1;
    end = bytes.indexOf(NEWLINE, start);
  }
  return `[${path} is not UTF-8. Its invalid bytes, the first on line ${line}, show as \uFFFD, and edit and write refuse it. To decode it, use iconv in bash.]`;
}

function page(
  bytes: Buffer,
  { first, maxLines, maxChars, isNumbered }: { first: number; maxLines: number; maxChars: number; isNumbered: boolean },
  { secrets }: PageContext,
) {
  // Only the lines that may fit are decoded. A character takes at most four bytes.
  let [total, from, to] = [0, 0, 0];
  for (let start = 0, end = 0; start < bytes.length; start = end + 1) {
    end = bytes.indexOf(NEWLINE, start);
    if (end < 0) end = bytes.length;
    if (++total === first) from = start;
    if (total >= first && total < first + maxLines && start - from <= 4 * maxChars) to = end;
  }
  const shown: string[] = [];
  if (first > total) return { shown, total };
  let room = maxChars;
  const text = secrets.redact(new TextDecoder().decode(bytes.subarray(from, to)));
  for (const content of text.replace(/\r$/, "").split(/\r?\n/)) {
    const line = isNumbered ? `${first + shown.length}\t${content}` : content;
    room -= line.length + 1;
    if (room >= 0) shown.push(line);
    else if (shown.length === 0)
      shown.push(`${head(line, maxChars)}\n[The line goes on. See the rest with bash: cut -c]`);
    if (room <= 0) break;
  }
  return { shown, total };
}
