export { capitalize } from "./capitalize.js";
export { parseDuration } from "./duration.js";
export { mergeRanges } from "./ranges.js";
export { fromRoman, toRoman } from "./roman.js";
export { wrap } from "./wrap.js";
