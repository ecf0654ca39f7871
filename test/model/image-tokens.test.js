import { expect, test } from "vitest";
import { maxImageTokens } from "../../src/model/count/image-tokens.ts";
import { pngOf } from "../support/spending.js";

const hex = (text) => Buffer.concat([Buffer.from(text.replaceAll(" ", ""), "hex"), Buffer.alloc(30)]);
const WEBP = "52494646 00000000 57454250";
const boundOf = (file) => maxImageTokens({ base64: file.toString("base64") });

test.each([
  ["PNG", pngOf(1000, 500, 30)],
  ["GIF", hex("474946383961 e803 f401")],
  ["JPEG", hex("ffd8 ffe0 0004 0000 ffc0 0011 08 01f4 03e8")],
  ["lossy WebP", hex(`${WEBP} 56503820 00000000 000000 9d012a e803 f401`)],
  ["lossless WebP", hex(`${WEBP} 5650384c 00000000 2f e7c37c00`)],
  ["extended WebP", hex(`${WEBP} 56503858 0a000000 00000000 e70300 f30100`)],
])("the bound for a %s of 1,000 by 500 pixels is that of two tiles", (_, file) => {
  expect(boundOf(file)).toBe(3000 + 2 * 5700);
});

test("an image whose size cannot be read gets the highest bound", () => {
  expect([hex("ffd8 ffe0 ffff"), Buffer.from("short")].map(boundOf)).toEqual([50_000, 50_000]);
});
