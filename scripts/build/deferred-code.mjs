// Keeps the code that only tool calls, worktrees and teams need out of the chunk that every start loads. It goes into
// two other chunks, each of which the loader runs when one of its exports is first read.
import { join, relative } from "node:path";
import { build } from "esbuild";

/** The folders of src that are deferred, each with its files that a start needs even so. A test tells if one is missing. */
const NEEDED_AT_START = {
  checkpoints: `change-history irreversible/irreversible-recorder irreversible/outside-files record/command-turns
    record/file-copies record/in-place-writes record/recorder record/stamp-reader`,
  "drivers/attempts": "",
  "drivers/group": "",
  "extensions/teams": `command describe index roster subcommands teams tmux/choose-panes tools wrap-delegation`,
  policy: `command-judge fence files/auto-run files/credential-cache files/links judge path-judge
    policy rules/command-pattern rules/path-rules shell/read-only`,
  rewind: "",
  sandbox: `network/host-access network/sockets sandbox`,
  workspace: `branch/choose-branch check/check-runs check/skipped-checks crash-recovery git/file-lister
    git/inspector git/line-merge git/programs git/repository-guard locks merge/arrivals merge/merge-queue
    pool/dependencies/shared-folders pool/pool pool/push-guard relocation/moved-projects relocation/project-identity
    relocation/unrecorded-projects start-points versions/content-store workspace worktree/work-ref`,
};

const isDeferred = (file) =>
  Object.entries(NEEDED_AT_START).some(
    ([folder, needed]) =>
      file.startsWith(`src/${folder}/`) && !needed.split(/\s+/).some((name) => file === `src/${folder}/${name}.ts`),
  );

/** Every tool call needs the policy, and many need nothing else. */
const chunkOf = (file) => (file.startsWith("src/policy/") ? "deferred-policy" : "deferred");

/** The deferred files that `entry` would load through a file that is not deferred. */
async function deferredFilesOf(entry, { loader, format, platform }) {
  const options = { loader, format, platform, bundle: true, packages: "external", metafile: true, write: false };
  const { inputs } = (await build({ ...options, entryPoints: [entry] })).metafile;
  const [reached, found] = [new Set([entry]), new Set()];
  for (const importer of reached)
    for (const { path, kind, external } of inputs[importer].imports)
      if (kind === "import-statement" && !external) (isDeferred(path) ? found : reached).add(path);
  return [...found].sort();
}

/** A chunk exports each such file under its path, and others import it as `./<chunk>#<path>`. */
export const deferredCode = (entry) => ({
  name: "deferred-code",
  async setup(bundler) {
    const files = await deferredFilesOf(entry, bundler.initialOptions);
    for (const chunk of files.map(chunkOf)) bundler.initialOptions.entryPoints[chunk] = chunk;
    bundler.onResolve({ filter: /^deferred(-policy)?$/ }, ({ path }) => ({ path, namespace: "deferred-code" }));
    bundler.onLoad({ filter: /./, namespace: "deferred-code" }, ({ path: chunk }) => {
      const own = files.filter((file) => chunkOf(file) === chunk);
      // Importing the entry keeps all that a start needs in one chunk.
      const lines = [`import "./${entry}";`, ...own.map((file) => `export * as "${file}" from "./${file}";`)];
      return { contents: lines.join("\n"), resolveDir: process.cwd() };
    });
    bundler.onResolve({ filter: /^\..*\.ts$/, namespace: "file" }, ({ kind, path, importer, resolveDir }) => {
      const file = relative(".", join(resolveDir, path));
      if (kind !== "import-statement" || !files.includes(file) || isDeferred(relative(".", importer))) return undefined;
      return { path: `./${chunkOf(file)}#${file}`, external: true };
    });
  },
});
