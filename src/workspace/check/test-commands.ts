// Finds a project's test commands. Each goes on after a failure where it can, so that all failing tests are named.

import { quoteWord } from "../../base/quote-word.ts";
import { nodeCommand } from "./node-command.ts";
import { foldersUpFrom, inFolder, type ProjectFiles } from "./project-files.ts";
import { type Machine, pythonCommand } from "./python-command.ts";

/** With more projects than this side by side, the repository is a collection, and no command is guessed. */
const MAX_PROJECTS = 4;
const NOT_A_PROJECT =
  /^(\..*|docs?|examples?|samples?|templates?|vendor|third[_-]party|node_modules|fixtures|testdata)$/;
const GRADLE_SETTINGS = ["settings.gradle", "settings.gradle.kts"];

/**
 * Returns one command for each language, to be run at the root. They are those of the nearest project at or above
 * `start`, or else of the projects directly below it.
 */
export async function testCommandsFor(files: ProjectFiles, start: string, machine: Machine): Promise<string[]> {
  for (const folder of foldersUpFrom(start)) {
    const commands = await commandsIn(files, folder, machine);
    if (commands.length > 0) return commands;
  }
  const names = files.below(start).flatMap((path) => /^([^/]+)\/(?!.*\/|.*\.py$)/.exec(path)?.[1] ?? []);
  const folders = [...new Set(names)].filter((name) => !NOT_A_PROJECT.test(name));
  if (folders.length > MAX_PROJECTS) return [];
  return (await Promise.all(folders.map((name) => commandsIn(files, inFolder(start, name), machine)))).flat();
}

async function commandsIn(files: ProjectFiles, folder: string, machine: Machine): Promise<string[]> {
  const found = await Promise.all([
    nodeCommand(files, folder),
    pythonCommand(files, folder, machine),
    cargoCommand(files, folder),
    files.has(folder, "go.mod") ? "go test ./..." : null,
    mavenCommand(files, folder) ?? gradleCommand(files, folder),
  ]);
  // A Makefile beside a manifest mostly wraps the same tests.
  const commands = found.some(Boolean) ? found : [await makeCommand(files, folder)];
  // With "./", no name is taken for an option or looked up in CDPATH.
  const move = folder && `cd ${quoteWord(`./${folder}`)} && `;
  return commands.flatMap((command) => (command ? move + command : []));
}

async function cargoCommand(files: ProjectFiles, folder: string): Promise<string | null> {
  if (!files.has(folder, "Cargo.toml")) return null;
  const manifest = await files.read(folder, "Cargo.toml");
  const isWhole = /^\s*\[workspace[\].]/m.test(manifest) && !/^\s*default-members\b/m.test(manifest);
  return `cargo test${isWhole ? " --workspace" : ""} --no-fail-fast`;
}

/** A module is built from the top of its build, since it needs its siblings. */
const isModule = (files: ProjectFiles, folder: string, ...rootFiles: string[]): boolean =>
  foldersUpFrom(folder).some((above) => above !== folder && files.has(above, ...rootFiles));

function programOf(files: ProjectFiles, folder: string, wrapper: string, installed: string): string {
  if (!files.has(folder, wrapper)) return installed;
  return files.isExecutable(folder, wrapper) ? `./${wrapper}` : `sh ${wrapper}`;
}

function mavenCommand(files: ProjectFiles, folder: string): string | null {
  if (!files.has(folder, "pom.xml") || isModule(files, folder, "pom.xml")) return null;
  return `${programOf(files, folder, "mvnw", "mvn")} test --batch-mode --fail-at-end`;
}

function gradleCommand(files: ProjectFiles, folder: string): string | null {
  const isRoot =
    files.has(folder, ...GRADLE_SETTINGS) ||
    (files.has(folder, "build.gradle", "build.gradle.kts") && !isModule(files, folder, ...GRADLE_SETTINGS));
  return isRoot ? `${programOf(files, folder, "gradlew", "gradle")} test --continue --no-daemon` : null;
}

async function makeCommand(files: ProjectFiles, folder: string): Promise<string | null> {
  const name = ["GNUmakefile", "makefile", "Makefile"].find((one) => files.has(folder, one));
  const rules = name ? (await files.read(folder, name)).match(/^[^\s#:=][^\n#:=]*(?=::?(?![:=]))/gm) : null;
  const targets = new Set(rules?.flatMap((rule) => rule.split(/\s+/)));
  const target = ["test", "check"].find((one) => targets.has(one));
  return target ? `make ${target} --keep-going` : null;
}
