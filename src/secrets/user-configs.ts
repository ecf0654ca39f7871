import { isAbsolute, join } from "node:path";
import { entriesOf } from "../base/glob.ts";

export type Variables = Readonly<Record<string, string | undefined>>;

const IN_HOME = [
  ...[".gitconfig", ".gitconfig.local", ".curlrc", ".wgetrc"],
  ...[".profile", ".bash_profile", ".bash_aliases", ".bashrc", ".bashrc.local"],
];
const ZSH = [".zshenv", ".zprofile", ".zshrc", ".zshrc.local"];
const IN_XDG_CONFIG = [
  ...["git/config", "curlrc", "uv/uv.toml", "go/env"],
  ...["fish/config.fish", "fish/fish_variables"],
];
const FILE_VARIABLES = ["GIT_CONFIG_GLOBAL", "GOENV", "UV_CONFIG_FILE", "WGETRC"];

/**
 * The settings of the user's shells, git and package managers that agents may read freely, but that may hold a login.
 * Files that are there to hold one are credentials instead.
 */
export function userConfigsOf(userHome: string, env: Variables): string[] {
  const folder = (variable: string, usual: string) =>
    isAbsolute(env[variable] ?? "") ? (env[variable] as string) : join(userHome, usual);
  const within = (parent: string, names: readonly string[]) => names.map((name) => join(parent, name));
  const allIn = (parent: string) => entriesOf(parent).map(({ name }) => join(parent, name));
  const [config, gradle] = [folder("XDG_CONFIG_HOME", ".config"), folder("GRADLE_USER_HOME", ".gradle")];
  return [
    ...within(userHome, [...IN_HOME, "Library/Application Support/go/env"]),
    ...within(folder("ZDOTDIR", "."), ZSH),
    ...within(config, IN_XDG_CONFIG),
    ...within(folder("CARGO_HOME", ".cargo"), ["config", "config.toml"]),
    ...within(gradle, ["init.gradle", "init.gradle.kts"]),
    ...[join(config, "fish/conf.d"), join(gradle, "init.d")].flatMap(allIn),
    ...FILE_VARIABLES.map((name) => env[name] ?? "").filter(isAbsolute),
  ];
}
