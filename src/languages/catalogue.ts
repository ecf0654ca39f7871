// The language servers that Covey knows, and how they combine with those in the settings.
import { isOnPath } from "../base/programs.ts";
import type { LanguageServerSettings } from "../settings/servers.ts";

export interface ServerKind extends LanguageServerSettings {
  name: string;
  command: string;
  /** File extensions, each with its leading dot. */
  extensions: string[];
  /** The server was found on the PATH, and is not in the settings. */
  isAutoDetected: boolean;
  /** Without one of these in a file's folder or above, the server may know only the files that it was asked about. */
  projectFiles?: string[];
}

const KNOWN_SERVERS: Record<string, LanguageServerSettings & Pick<ServerKind, "projectFiles">> = {
  typescript: {
    command: "typescript-language-server",
    args: ["--stdio"],
    extensions: ["ts", "tsx", "mts", "cts", "js", "jsx", "mjs", "cjs"],
    projectFiles: ["tsconfig.json", "jsconfig.json"],
    // The syntax server would answer from a single file while the project loads, and typing acquisition uses the
    // network.
    initializationOptions: { disableAutomaticTypingAcquisition: true, tsserver: { useSyntaxServer: "never" } },
  },
  pyright: { command: "pyright-langserver", args: ["--stdio"], extensions: ["py", "pyi"] },
  pylsp: { command: "pylsp", extensions: ["py", "pyi"] },
  go: { command: "gopls", extensions: ["go"], projectFiles: ["go.mod", "go.work"] },
  rust: { command: "rust-analyzer", extensions: ["rs"], projectFiles: ["Cargo.toml", "rust-project.json"] },
  clangd: {
    command: "clangd",
    extensions: ["c", "h", "cc", "cpp", "cxx", "hpp"],
    projectFiles: ["compile_commands.json", "build/compile_commands.json", ".clangd"],
  },
};

/** Maps LSP language ids to file extensions, where the two differ. */
const LANGUAGES: Record<string, string> = {
  typescript: "ts mts cts",
  typescriptreact: "tsx",
  javascript: "js mjs cjs",
  javascriptreact: "jsx",
  python: "py pyi",
  rust: "rs",
  c: "h",
  cpp: "cc cxx hpp",
  csharp: "cs",
  ruby: "rb",
  shellscript: "sh bash",
  kotlin: "kt",
};

export const languageOf = (extension: string): string =>
  Object.keys(LANGUAGES).find((name) => LANGUAGES[name]?.split(" ").includes(extension.slice(1))) ?? extension.slice(1);

/**
 * The servers in the settings, then the known servers that are on the PATH. A configured server takes defaults from the
 * known server with the same name or command.
 */
export function serverKinds(
  configured: Record<string, LanguageServerSettings>,
  path: string | undefined,
  warn: (text: string) => void,
): ServerKind[] {
  const found = Object.entries(KNOWN_SERVERS).filter(
    ([name, { command = "" }]) => !configured[name] && isOnPath(command, path),
  );
  return [...Object.entries(configured), ...found].flatMap(([name, settings]) => {
    const known =
      KNOWN_SERVERS[name] ??
      Object.values(KNOWN_SERVERS).find(({ command }) => settings.command?.split("/").at(-1) === command);
    const { command, extensions, disabled, ...rest } = { ...known, ...settings };
    if (disabled) return [];
    if (!command || !extensions) {
      warn(`Skipped languageServers.${name}, which needs a "command" and "extensions".`);
      return [];
    }
    const dotted = extensions.map((extension) => extension.replace(/^\*?\.?/, "."));
    return { ...rest, name, command, extensions: dotted, isAutoDetected: !configured[name] };
  });
}
