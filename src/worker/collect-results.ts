import { isAbsolute } from "node:path";
import { isObject } from "../base/json.ts";
import { displayPath } from "../base/paths.ts";
import { clipMiddle } from "../base/text.ts";
import type { Extension } from "../contract/host.ts";
import type { CallResult } from "../remote/turn.ts";

const MAX_TEXT_CHARS = 30_000;

/** Adds each call that runs to `results`, for the session's hooks. Those need the files, so they run once the work is back. */
export const collectResults =
  (results: CallResult[]): Extension =>
  (host) =>
    host.at("toolResult", ({ id, tool, input, text, isError, cwd }) => {
      if (isObject(input) && typeof input.path === "string" && isAbsolute(input.path))
        input = { ...input, path: displayPath(cwd, input.path) };
      results.push({ id, tool, input, text: clipMiddle(text, MAX_TEXT_CHARS), isError });
    });
