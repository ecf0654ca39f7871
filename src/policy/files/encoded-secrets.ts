import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { expandGlob } from "../../base/glob.ts";
import { expandTilde } from "../../base/paths.ts";
import { wordSet } from "../../base/text.ts";
import { isEnvFile } from "../../secrets/env-file.ts";
import { type Invocation, programOf, type ShellWord } from "../shell/invocation.ts";
import type { Script } from "../shell/parse.ts";
import type { WorkingDirectories } from "../shell/working-directories.ts";
import { askAboutSecrets, type Verdict } from "../verdict.ts";

const ENCODERS = wordSet("base32 base64 basenc fold hd hexdump od rev uuencode xxd");
const MAX_EXPANSIONS = 500;

const has = (command: Invocation | undefined, word: RegExp) => Boolean(command?.some(({ text }) => word.test(text)));

function encodesText(command: Invocation): boolean {
  if (programOf(command) !== "tr") return ENCODERS.has(programOf(command));
  // `tr -dc` only deletes the other characters, and leaves the given ones unchanged.
  return has(command, /\w-\w|\[:(upper|lower):\]/) && !has(command, /^-(dc|cd)$/);
}

/** Matches `head -c 32 /dev/urandom | base64` and the like, which generate a new secret. */
const encodesRandomBytes = (command: Invocation, previous: Invocation | undefined) =>
  command.slice(1).every(({ text }) => /^(-|\d+$)/.test(text)) && has(previous, /^(if=)?\/dev\/u?random$|^rand$/);

/**
 * Asks before a line that both names an env file and encodes text. Secrets are hidden by matching their text, so `od -c
 * .env` would reveal them.
 */
export function encodesSecrets(
  script: Script,
  directories: WorkingDirectories,
  cwd: string,
  userHome: string,
): Verdict {
  const commands = [...script.commands, ...script.indirect];
  const encoder = commands.find(
    (command, at) => encodesText(command) && !encodesRandomBytes(command, commands[at - 1]),
  );
  if (!encoder) return null;
  const pathsOf = (word: ShellWord) =>
    directories.of(word).flatMap((directory) => {
      const [from, path] = [directory ?? cwd, expandTilde(word.text, userHome)];
      return word.kind === "glob" ? expandGlob(from, path, MAX_EXPANSIONS) : resolve(from, path);
    });
  const named = [...script.reads, ...commands.flatMap((command) => command.slice(1))].flatMap(pathsOf);
  const file = named.find((path) => (isEnvFile(path) && existsSync(path)) || /^\/proc\/.*\/environ$/.test(path));
  if (!file) return null;
  return askAboutSecrets(
    `${programOf(encoder)} could show the secrets of ${file} in a form that Covey cannot hide`,
    "No flag allows this. Use cat, or cat -A to see line ends",
  );
}
