// What a run takes from the user: the means to reach a model, and nothing that would change how the agent works.
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { parse } from "jsonc-parser";

/** npm's and the shell's variables hold the path of this checkout, and git's could point at another repository. */
const WITHHELD = /^(npm_.*|INIT_CWD|PWD|OLDPWD|_|GIT_.*)$/;

export function readUserSetup(env) {
  const home = env.HOME || homedir();
  const coveyHome = resolve(env.COVEY_HOME || join(home, ".covey"));
  const { providers, modelAliases } = readSettings(join(coveyHome, "settings.json"));
  for (const provider of Object.values(providers ?? {})) {
    // A key command may read files in the user's real folders, and a run has temporary ones.
    if (typeof provider?.apiKeyCommand !== "string") continue;
    const restore = `cd ${quote(coveyHome)}; export HOME=${quote(home)} COVEY_HOME=${quote(coveyHome)}`;
    provider.apiKeyCommand = `${restore}; ${provider.apiKeyCommand}`;
  }
  const passedOn = Object.entries(env).filter(([name]) => !WITHHELD.test(name));
  return {
    coveyHome,
    settings: { providers, modelAliases },
    env: { ...Object.fromEntries(passedOn), PATH: searchPath(env.PATH ?? "") },
  };
}

function readSettings(file) {
  if (!existsSync(file)) return {};
  const errors = [];
  const text = readFileSync(file, "utf8").replace(/^\uFEFF/, "");
  const settings = parse(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  if (errors.length > 0) throw new Error(`${file} is not valid JSON. Run "covey doctor" to see where.`);
  return settings ?? {};
}

/** Without the folders that npm adds. This Node comes first, since a version manager's shim needs the real home. */
function searchPath(path) {
  const folders = path.split(delimiter).filter((folder) => !/node_modules\/\.bin$|node-gyp-bin$/.test(folder));
  return [dirname(process.execPath), ...folders].join(delimiter);
}

const quote = (text) => `'${text.replaceAll("'", "'\\''")}'`;
