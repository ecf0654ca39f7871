import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const FOLDER = fileURLToPath(new URL("tasks", import.meta.url));

/** From the easiest to the hardest, which is the order of the numbers that begin their folders' names. */
export function loadTasks() {
  const folders = readdirSync(FOLDER).filter((folder) => /^\d+-/.test(folder));
  return folders.sort().map((folder) => ({
    name: folder.replace(/^\d+-/, ""),
    prompt: readFileSync(join(FOLDER, folder, "prompt.md"), "utf8").trim(),
    project: join(FOLDER, folder, "project"),
    solution: join(FOLDER, folder, "solution"),
    hiddenTests: join(FOLDER, folder, "hidden.test.mjs"),
  }));
}
