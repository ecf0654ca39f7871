// Finds the test command of a Python project.
import { existsSync } from "node:fs";
import { join, relative } from "node:path";
import { isOnPath } from "../../base/programs.ts";
import type { Environment } from "../../process/processes.ts";
import { isVirtualEnv } from "../pool/dependencies/virtual-env.ts";
import { foldersUpFrom, type ProjectFiles } from "./project-files.ts";

/** Where to look for what git does not track: virtual environments and installed programs. */
export interface Machine {
  root: string;
  env: Environment;
}

const PYTEST_FILES = ["pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"];
const MANIFESTS = ["pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "requirements.txt", "requirements-dev.txt"];
/** With `-rfE` the failing tests are named, even if the project's settings ask for another summary. */
const PYTEST = "pytest --continue-on-collection-errors --maxfail=0 -rfE";

export async function pythonCommand(files: ProjectFiles, folder: string, machine: Machine): Promise<string | null> {
  const tests = files.below(folder).filter((path) => /(^|\/)(test_[^/]*|[^/]*_test)\.py$/.test(path));
  if (!(await hasTests(files, folder, tests))) return null;

  const above = foldersUpFrom(folder);
  const environment = above
    .flatMap((parent) => [".venv", "venv", "env"].map((name) => join(machine.root, parent, name)))
    .find(isVirtualEnv);
  if (!environment && !machine.env.VIRTUAL_ENV) {
    const isManagedBy = (tool: string) =>
      above.some((parent) => files.has(parent, `${tool}.lock`)) && isOnPath(tool, machine.env.PATH);
    const tool = ["uv", "poetry"].find(isManagedBy);
    if (tool) return `${tool} run python -m ${PYTEST}`;
  }
  const python = environment ? `${relative(join(machine.root, folder), environment)}/bin/python` : "python3";
  const chosen = environment ?? machine.env.VIRTUAL_ENV;
  const hasPytest = chosen ? existsSync(join(chosen, "bin/pytest")) : isOnPath("pytest", machine.env.PATH);
  if (hasPytest || !/\bunittest\b.*TestCase/s.test(await files.read(folder, tests[0] ?? "")))
    return `${python} -m ${PYTEST}`;
  // Discovery enters only those folders that are packages.
  const start = /^tests?(?=\/)/.exec(tests[0] ?? "")?.[0];
  return `${python} -m unittest discover${start && !files.has(folder, `${start}/__init__.py`) ? ` -s ${start}` : ""}`;
}

async function hasTests(files: ProjectFiles, folder: string, tests: readonly string[]): Promise<boolean> {
  if (files.has(folder, ...PYTEST_FILES)) return true;
  if (tests.length === 0) return /^\[tool\.pytest/m.test(await files.read(folder, "pyproject.toml"));
  if (files.has(folder, ...MANIFESTS)) return true;
  // With no manifest, only tests in the usual places count. Others may be another project's, or its fixtures.
  return folder === "" && tests.some((path) => /^(tests?\/((unit|integration)\/)?)?[^/]+$/.test(path));
}
