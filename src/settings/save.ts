import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { editFile, withValue } from "./edit-file.ts";
import type { Rule } from "./rule.ts";

/** Sets one key in the user's file, and leaves its comments and layout as they are. */
export const saveUserSetting = (home: string, key: string[], value: unknown): void => edit(home, key, value, false);

/** The rule goes first. At the end it would come between the last rule and a comment on that rule's line. */
export const saveUserRule = (home: string, rule: Rule): void => edit(home, ["permissions", "rules", 0], rule, true);

function edit(home: string, key: (string | number)[], value: unknown, isArrayInsertion: boolean): void {
  mkdirSync(home, { recursive: true, mode: 0o700 });
  editFile(join(home, "settings.json"), 0o600, (text) => withValue(text, key, value, { isArrayInsertion }));
}
