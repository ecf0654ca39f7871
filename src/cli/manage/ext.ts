// `covey ext`: installs, lists and removes extensions.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { UsageError } from "../../base/errors.ts";
import { table } from "../../base/text.ts";
import { writeWhole } from "../../base/whole-files.ts";
import { extensionsIn, userExtensions } from "../../extension-host/discover.ts";
import { BUILT_IN } from "../../extensions/built-in.ts";
import { printLine, warn } from "../../print/output.ts";
import type { ProjectOptions } from "../../runtime/without-session.ts";
import { withRuntime } from "../open-runtime.ts";

/** An npm package with the name of a built-in extension is not Covey's, and must not be installed by mistake. */
const isBuiltIn = (name: string) => Object.hasOwn(BUILT_IN, name.toLowerCase().replace(/@.*/, ""));

export async function list(project: ProjectOptions): Promise<void> {
  const { statuses } = await withRuntime((runtime) => runtime.loadExtensionsAt({ ...project, warn: () => {} }));
  const rows = statuses.map(({ name, source, problem }) => [name, source, problem ? `skipped. ${problem}` : "loads"]);
  printLine(table([["Extension", "Source", "State"], ...rows]));
}

export const install = (requested: string, project: ProjectOptions): Promise<void> =>
  withRuntime(async (runtime) => {
    if (isBuiltIn(requested)) return printLine(`${requested} is built in, so there is nothing to install.`);
    const folder = userExtensions(runtime.home);
    const before = extensionsIn(folder, warn);
    await npm(folder, "install", npmSpecOf(requested, project.cwd, folder));
    const added = extensionsIn(folder, warn).filter(
      ({ name, source }) => !before.some((extension) => extension.name === name && extension.source === source),
    );
    const { statuses } = await runtime.loadExtensionsAt({ ...project, warn: () => {} });
    for (const { name, source } of added) {
      const problem = statuses.find((extension) => extension.name === name && extension.source === source)?.problem;
      if (problem)
        throw new Error(
          `Installed ${name}, but it will be skipped. ${problem}\n"covey ext remove ${name}" removes it.`,
        );
    }
    printLine(`Installed ${added.map(({ name }) => name).join(", ") || requested}.`);
  });

export const remove = (name: string): Promise<void> =>
  withRuntime(async ({ home }) => {
    const installed = extensionsIn(userExtensions(home), warn);
    const found = installed.find((extension) => extension.name.toLowerCase() === name.toLowerCase());
    if (!found && isBuiltIn(name))
      throw new UsageError(`${name} is built in. To switch off a tool, use tools.disabled in the settings.`);
    if (!found)
      throw new UsageError(
        `No extension named "${name}" is installed. Installed: ${installed.map((extension) => extension.name).join(", ") || "none"}.`,
      );
    if (found.file)
      throw new UsageError(`Covey did not install ${found.file}, so it does not delete it. Move it away yourself.`);
    await npm(found.folder, "uninstall", found.name);
    printLine(`Removed ${found.name}.`);
  });

function npmSpecOf(requested: string, cwd: string, folder: string): string {
  const path = resolve(cwd, requested);
  // A bare name means a package in the npm registry, unless `cwd` has a package folder or tarball of that name.
  if (existsSync(join(path, "package.json")) || (/\.t(ar\.)?gz$/i.test(path) && existsSync(path))) return path;
  if (/^[./]/.test(requested) || statSync(path, { throwIfNoEntry: false })?.isFile())
    throw new UsageError(
      `${path} is not a folder with a package.json. A script, or a folder with an index.js, needs no install: put it in ${folder}.`,
    );
  return requested;
}

async function npm(folder: string, verb: string, subject: string): Promise<void> {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  if (!existsSync(join(folder, "package.json")))
    writeWhole(join(folder, "package.json"), '{ "private": true, "type": "module" }\n');
  // Peer dependencies are not installed, since an extension gets "covey/api" from the Covey that loads it.
  const flags = [
    "--prefix",
    folder,
    "--save",
    "--no-global",
    "--legacy-peer-deps",
    "--no-audit",
    "--no-fund",
    "--no-update-notifier",
    "--loglevel=error",
  ];
  const [code] = await once(
    spawn("npm", [verb, ...flags, "--", subject], { cwd: folder, stdio: ["inherit", "ignore", "inherit"] }),
    "close",
  );
  if (code !== 0) throw new Error(`npm could not ${verb} ${subject}.`);
}
