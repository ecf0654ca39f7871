// The most tokens that a provider counts for an image. That depends on its pixels, and a small file can hold many.
import { memoized } from "../../base/memo.ts";
import type { Image } from "../messages.ts";

const MAX_IMAGE_TOKENS = 50_000;
/** The dearest known rule, which is gpt-4o-mini's, rounded up. */
const [BASE_TOKENS, TILE_TOKENS, TILE_PIXELS] = [3000, 5700, 512];

type Size = [width: number, height: number];

/** Up to the highest known count, the bound also covers a server that counts the data as text. */
export const maxImageTokens = memoized(({ base64 }: Image): number => {
  const size = base64.length < MAX_IMAGE_TOKENS && sizeOf(Buffer.from(base64, "base64"));
  if (!size) return MAX_IMAGE_TOKENS;
  const tiles = Math.ceil(size[0] / TILE_PIXELS) * Math.ceil(size[1] / TILE_PIXELS);
  return Math.min(MAX_IMAGE_TOKENS, BASE_TOKENS + Math.max(base64.length, tiles * TILE_TOKENS));
});

/** `undefined` if the file's header does not say. */
function sizeOf(file: Buffer): Size | undefined {
  const has = (text: string, at: number) => file.toString("latin1", at, at + text.length) === text;
  if (file.length < 30) return undefined;
  if (has("IHDR", 12)) return [file.readUInt32BE(16), file.readUInt32BE(20)];
  if (has("GIF8", 0)) return [file.readUInt16LE(6), file.readUInt16LE(8)];
  if (has("WEBPVP8X", 8)) return [file.readUIntLE(24, 3) + 1, file.readUIntLE(27, 3) + 1];
  if (has("WEBPVP8 ", 8)) return [file.readUInt16LE(26) & 0x3fff, file.readUInt16LE(28) & 0x3fff];
  if (has("WEBPVP8L", 8)) return [(file.readUInt32LE(21) & 0x3fff) + 1, ((file.readUInt32LE(21) >> 14) & 0x3fff) + 1];
  return has("\xff\xd8", 0) ? jpegSizeOf(file) : undefined;
}

function jpegSizeOf(file: Buffer): Size | undefined {
  for (let at = 2; at + 9 <= file.length && file[at] === 0xff; at += 2 + file.readUInt16BE(at + 2)) {
    const startsFrame = [0xc0, 0xc1, 0xc2].includes(file.readUInt8(at + 1));
    if (startsFrame) return [file.readUInt16BE(at + 7), file.readUInt16BE(at + 5)];
  }
  return undefined;
}
