// Reads the project's scripts that a part of a check runs, since a name such as `test.sh` does not tell what they do.
import { posix } from "node:path";
import { isObject } from "../../base/json.ts";
import { parseManifest } from "./node-command.ts";

/** A file's text with the work and without it. A missing file is empty. */
export type ReadVersions = (path: string) => Promise<string[]>;

/** Beyond this many files, a part counts as acting. */
const MAX_FILES = 30;
const ACTS =
  /(?<![a-z])(deploy|publish|upload|migrate)(?![a-z])|(?<![\w./-])(ssh|scp|rsync|kubectl|helm|terraform|aws|gcloud|gh|curl)[ "']|\b(git|docker|nuget)\W+push\b|(?<![-/])\brelease\b|\b(semantic-release|goreleaser)\b/i;
/** Where the word only asks for an optimized build, as in Cargo, CMake, Meson, Swift, Xcode and .NET. */
const RELEASE_BUILD =
  / --release\b|(?:BUILD_TYPE| --?configuration| -p:Configuration| -[cC]| --config)[= ]["']?Release\b|(?: --buildtype|\bcargo .*? --profile|\bswift .*? (?:-c|--configuration))[= ]release\b/g;
const PROGRAM_FILE = /\.([cm]?[jt]s|py|rb)$/;
const STARTS_PROGRAMS = /child_process|execa|subprocess|\bsystem\(/;
const SCRIPT_PATH = /\.(sh|bash|[cm]?[jt]s|py|rb)$|^(\.\/|(tests?|spec|scripts?|bin)\/)./;

/** A variable is left out, since one before a path mostly holds the script's own folder. */
const wordsOf = (text: string): string[] => text.replace(/\$\{?\w+\}?/g, "").match(/[\w./:@-]+/g) ?? [];
export const withoutReleaseBuilds = (text: string): string =>
  text.replace(RELEASE_BUILD, (found) => found.slice(0, -"release".length));
const acts = (text: string) => ACTS.test(withoutReleaseBuilds(text));
const withoutComments = (text: string) => text.replace(/^\s*(#|\/\/).*/gm, "");

/** Whether the command, run in `folder`, leads to a package script, a make rule or a script file that acts elsewhere. */
export async function leadsToAction(command: string, folder: string, read: ReadVersions): Promise<boolean> {
  const files = new Map<string, Promise<string[]>>();
  const versionsOf = (from: string, name: string) => {
    const path = posix.join(from, name);
    const versions = files.get(path) ?? read(path);
    files.set(path, versions);
    return versions;
  };
  // Each text has the folder of its file, from which a script often names others.
  const texts = new Map([[command, folder]]);
  const add = (text: string, from = folder) => texts.has(text) || texts.set(text, from);
  for (const [text, from] of texts) {
    if (files.size > MAX_FILES || (text !== command && acts(text))) return true;
    const words = wordsOf(text);
    if (words.some((word) => /^(npm|pnpm|yarn|bun|npm-run-all|run-[sp])$/.test(word)))
      for (const manifest of await versionsOf(folder, "package.json"))
        for (const script of scriptsNamed(words, manifest)) add(script);
    if (words.includes("make") || text.startsWith("\t"))
      for (const name of ["GNUmakefile", "makefile", "Makefile"])
        for (const makefile of await versionsOf(folder, name))
          for (const rule of rulesNamed(words, makefile)) add(rule);
    for (const word of words.filter((word) => SCRIPT_PATH.test(word)))
      for (const start of new Set([folder, from])) {
        if (files.size > MAX_FILES) return true;
        for (const script of await versionsOf(start, word)) {
          const own = posix.dirname(posix.join(start, word));
          if (!PROGRAM_FILE.test(word)) add(withoutComments(script), own);
          // A program's other words, such as those of a test of uploads, are no commands.
          else if (STARTS_PROGRAMS.test(script) && acts(withoutComments(script))) return true;
        }
      }
  }
  return false;
}

function scriptsNamed(words: readonly string[], manifest: string): string[] {
  const { scripts } = parseManifest(manifest);
  const names = words.flatMap((word) => [word, `pre${word}`, `post${word}`]);
  return isObject(scripts) ? names.flatMap((name) => (Object.hasOwn(scripts, name) ? String(scripts[name]) : [])) : [];
}

/** Each rule's prerequisites and recipe, after a tab. */
function rulesNamed(words: readonly string[], makefile: string): string[] {
  const rules = [...withoutComments(makefile).matchAll(/^([\w./ -]+)::?(?!=)(.*(?:\n+\t.*)*)/gm)];
  return rules.flatMap(([, targets = "", rest]) =>
    wordsOf(targets).some((target) => words.includes(target)) ? `\t${rest}` : [],
  );
}
