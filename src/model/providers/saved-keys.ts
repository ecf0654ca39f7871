// Remembers the provider that a user has chosen, and the keys that they have saved.
import { mkdirSync, readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { entriesOf } from "../../base/glob.ts";
import { writeWhole } from "../../base/whole-files.ts";
import type { Environment } from "../../process/processes.ts";
import { saveUserSetting } from "../../settings/save.ts";
import { KNOWN_PROVIDERS } from "./providers.ts";

export interface SavedKeys {
  /** The environment, with a variable for each saved key. */
  env: Environment;
  /** The file that each of those variables came from. */
  keyFiles: Map<string, string>;
}

export type Connection =
  | { keyVariable: string; key: string; isSaved: boolean }
  /** For a provider that needs no key. */
  | { model: string };

/**
 * Sets up the provider that the user chose: saves its model, or sets its API key. A saved key goes in its own private
 * file, because people share and publish their settings.
 */
export function connect(services: SavedKeys & { home: string }, connection: Connection): void {
  const { home } = services;
  if ("model" in connection) {
    saveUserSetting(home, ["model"], connection.model);
    return;
  }
  const { keyVariable, key, isSaved } = connection;
  services.env = { ...services.env, [keyVariable]: key };
  if (isSaved) services.keyFiles.set(keyVariable, saveKey(home, keyVariable, key));
}

const keyFile = (home: string, keyVariable: string) => join(home, "keys", keyVariable);

/** Returns the file. */
export function saveKey(home: string, keyVariable: string, key: string): string {
  const file = keyFile(home, keyVariable);
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  writeWhole(file, `${key}\n`, 0o600);
  return file;
}

export const deleteKey = (home: string, keyVariable: string): void =>
  rmSync(keyFile(home, keyVariable), { force: true });

/** The variables for which a key is saved. */
export const savedKeyVariables = (home: string): string[] =>
  entriesOf(join(home, "keys"))
    .map(({ name }) => name)
    .filter((name) => KNOWN_PROVIDERS.some(({ keyVariable }) => keyVariable === name));

/** Sets each key variable that is unset from its saved key, which is then redacted like any other key. */
export function withSavedKeys(env: Environment, home: string): SavedKeys {
  const files = savedKeyVariables(home)
    .filter((name) => !env[name])
    .map((name) => [name, keyFile(home, name)] as const);
  const saved = files.map(([name, file]) => [name, readFileSync(file, "utf8").trim()]);
  return { env: { ...env, ...Object.fromEntries(saved) }, keyFiles: new Map(files) };
}
