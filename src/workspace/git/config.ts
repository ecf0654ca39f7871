// Reads git's settings as a list, and writes such a list to a config file. All text is raw: one character for each
// byte.
import { writeWhole } from "../../base/whole-files.ts";
import type { Git } from "./git.ts";

/**
 * A key without a value means true. Git prints a key's section and name in lower case, and its subsection unchanged.
 */
export type GitSetting = readonly [key: string, value?: string | undefined];

export interface ScopedSetting {
  /** Such as "global", "local" or "worktree". */
  scope: string;
  setting: GitSetting;
}

/**
 * Lists the settings in the order in which git reads them. Each include is replaced by the settings of the included
 * file.
 */
export async function readConfig(git: Git): Promise<ScopedSetting[]> {
  const output = await git.run(["config", "--list", "--show-scope", "-z"]);
  return [...output.matchAll(/(\w+)\0([^\n\0]+)(?:\n([^\0]*))?\0/g)].flatMap(([, scope = "", key = "", value]) =>
    /^include(if)?\./.test(key) ? [] : { scope, setting: [key, value] as const },
  );
}

export const settingsIn = (config: readonly ScopedSetting[], wanted: string): GitSetting[] =>
  config.flatMap(({ scope, setting }) => (scope === wanted ? [setting] : []));

export const lastValueOf = (config: readonly ScopedSetting[], key: string): string | undefined =>
  config.findLast(({ setting }) => setting[0] === key)?.setting[1];

/** Writes a config file that only its owner may read, because settings can hold credentials. */
export function writeConfig(file: string, settings: readonly GitSetting[]): void {
  const quote = (text: string) => `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
  const lines = settings.map(([key, value]) => {
    const [first, last] = [key.indexOf("."), key.lastIndexOf(".")];
    const section = key.slice(0, first) + (first < last ? ` ${quote(key.slice(first + 1, last))}` : "");
    return `[${section}]\n\t${key.slice(last + 1)}${value === undefined ? "" : ` = ${quote(value)}`}\n`;
  });
  writeWhole(file, Buffer.from(lines.join(""), "latin1"), 0o600);
}
