import { dirname, join, resolve } from "node:path";
import { messageOf, UsageError } from "../base/errors.ts";
import { dig, isObject } from "../base/json.ts";
import { physicalPath } from "../base/paths.ts";
import { readUserFile } from "../base/user-file.ts";
import { describeSkipped, readClaudeSettings } from "./claude-files.ts";
import { disablesHooks, readClaudeHooks } from "./claude-hooks.ts";
import { MAX_SETTINGS_BYTES, parseJsonc, parseSettings, readSettingsFile } from "./parse.ts";
import type { SkippedRule } from "./rule.ts";
import { DEFAULT_SETTINGS, type Settings, type SettingsLayer } from "./schema.ts";
import { onlyTightening } from "./untrusted.ts";

export interface SettingsSources {
  /** Covey's user directory. */
  home: string;
  /** The user's home folder, in which Claude Code's user settings are found. By default, the parent of `home`. */
  userHome?: string;
  /** `$CLAUDE_CONFIG_DIR` */
  claudeConfigDir?: string;
  projectRoot: string;
  /** Where the session works. By default, the project's root. */
  cwd?: string;
  trusted: boolean;
  /** The choices stored when the session was last open. They override the files; `extra` and `flags` override them. */
  remembered?: SettingsLayer;
  /** The value of `--settings`: JSON text, or the path of a file. */
  extra?: string;
  flags?: SettingsLayer;
}

export interface LoadedSettings {
  settings: Settings;
  warnings: string[];
  /** The files that were read. */
  sources: string[];
  /** The project's files with settings that were ignored because the project is not trusted, and those settings. */
  untrusted: { source: string; text: string; ignored: string[] }[];
  /** The rules in Claude Code's settings that Covey cannot honour. */
  skippedRules: SkippedRule[];
  disabledTools: { tool: string; source: string }[];
  /** Only the choices made for this session: `remembered`, `extra` and `flags`, merged. */
  chosen: SettingsLayer;
  /** The last file that set a key, for errors that appear only after all files are merged. */
  sourceOf(...key: string[]): string | undefined;
}

/**
 * Merges all settings. Later sources win: user, Claude Code's files, project, project-local, remembered, extra, flags.
 */
export function loadSettings(sources: SettingsSources): LoadedSettings {
  const { home, userHome = dirname(home), projectRoot, trusted, remembered = {}, extra, flags } = sources;
  let settings = DEFAULT_SETTINGS;
  const warnings: string[] = [];
  const untrusted: LoadedSettings["untrusted"] = [];
  const skippedRules: SkippedRule[] = [];
  const applied: { source: string; layer: SettingsLayer }[] = [];

  function apply(source: string, text: string | null, isTrusted: boolean): void {
    if (text === null) return;
    const { layer, unknownKeys } = parseSettings(text, source);
    for (const key of unknownKeys) warnings.push(`${source}: ignored the unknown key "${key}".`);
    for (const rule of layer.permissions?.rules ?? []) Object.assign(rule, { source });
    applyLayer(source, text, layer, isTrusted);
  }

  function applyLayer(source: string, text: string, layer: SettingsLayer, isTrusted: boolean): void {
    const kept = isTrusted ? { layer, ignored: [] } : onlyTightening(layer, settings);
    if (kept.ignored.length > 0) {
      untrusted.push({ source, text, ignored: kept.ignored });
      warnings.push(
        `${source}: ignored ${kept.ignored.join(", ")}, because this project is not trusted. ` +
          'Run "covey trust", or pass --trust for one run.',
      );
    }
    applied.push({ source, layer: kept.layer });
    settings = merge(withoutReplaced(settings, kept.layer), kept.layer);
  }

  const userFile = join(home, "settings.json");
  apply(userFile, readSettingsFile(userFile), true);

  // Other programs read this file too, so a fault in it must not keep Covey from starting.
  const mcpFile = join(projectRoot, ".mcp.json");
  try {
    apply(mcpFile, mcpFileAsSettings(mcpFile, warnings), trusted);
  } catch (error) {
    warnings.push(`${messageOf(error)} Its servers were left out.`);
  }

  const claudeFiles = readClaudeSettings(projectRoot, sources.cwd ?? projectRoot, userHome, sources.claudeConfigDir);
  const areHooksOff = disablesHooks(claudeFiles.flatMap(({ isProjectFile, value }) => (isProjectFile ? value : [])));
  for (const file of claudeFiles) {
    const { hooks, problems } = readClaudeHooks(file.isProjectFile && !areHooksOff ? file.value : {});
    const layer = { permissions: { rules: file.rules }, ...(hooks && { hooks }) };
    applyLayer(file.source, file.text, layer, trusted || !file.isProjectFile);
    if (problems.length > 0 && (trusted || !hooks)) warnings.push(`${file.source}: ignored ${problems.join("; ")}.`);
    const skipped = file.skipped.filter(({ decision }) => trusted || decision !== "allow");
    skippedRules.push(...skipped);
    warnings.push(...describeSkipped(file.source, skipped));
  }

  // In the user's home folder, .covey is the user directory and not a project's.
  if (physicalPath(projectRoot, ".covey") !== physicalPath(home, ".")) {
    for (const name of ["settings.json", "settings.local.json"]) {
      const file = join(projectRoot, ".covey", name);
      apply(file, readSettingsFile(file), trusted);
    }
  }

  settings = merge(settings, remembered);
  const fromFiles = applied.length;
  if (extra?.trimStart().startsWith("{")) {
    // Node has already put this character in place of each byte of an argument that is not UTF-8.
    if (extra.includes("\uFFFD")) throw new UsageError("--settings is not UTF-8 text. Pass it as UTF-8.");
    apply("--settings", extra, true);
  } else if (extra !== undefined) {
    const text = readSettingsFile(resolve(extra));
    if (text === null) throw new UsageError(`--settings names ${resolve(extra)}, which does not exist.`);
    apply(extra, text, true);
  }
  const sourceOf = (...key: string[]) => applied.findLast(({ layer }) => dig(layer, ...key) !== undefined)?.source;
  const chosen = merge(merge(remembered, applied[fromFiles]?.layer), flags);
  const read = applied.map(({ source }) => source);
  const disabledTools = applied.flatMap(({ source, layer }) =>
    (layer.tools?.disabled ?? []).map((tool) => ({ tool, source })),
  );
  const reports = { warnings, untrusted, skippedRules, disabledTools };
  return {
    settings: merge(withoutReplaced(settings, flags ?? {}), flags),
    sources: read,
    chosen,
    sourceOf,
    ...reports,
  };
}

/**
 * Converts .mcp.json into settings text with one line for each server. An invalid server is left out with a warning.
 */
function mcpFileAsSettings(file: string, warnings: string[]): string | null {
  const text = readUserFile(file, MAX_SETTINGS_BYTES);
  if (!text?.trim()) return null;
  const servers = dig(parseJsonc(text, file), "mcpServers");
  if (!isObject(servers)) throw new Error(`${file}: it has no "mcpServers" object.`);
  const lines = Object.entries(servers).flatMap(([name, server]) => {
    const line = `${JSON.stringify(name)}: ${JSON.stringify(server)}`;
    try {
      parseSettings(`{ "mcpServers": { ${line} } }`, file);
      return line;
    } catch (error) {
      warnings.push(`${messageOf(error)} That server was left out.`);
      return [];
    }
  });
  return lines.length > 0 ? `{ "mcpServers": {\n${lines.join(",\n")}\n} }` : null;
}

const without = <Value>(all: Record<string, Value>, replaced: object = {}) =>
  Object.fromEntries(Object.entries(all).filter(([name]) => !Object.hasOwn(replaced, name)));

/**
 * Removes from `settings` what `layer` replaces instead of merging with: `worktree.share`, an action's keys, a server,
 * an external agent, and a provider's `apiKeyCommand` if the layer sets `apiKeyEnv`.
 */
function withoutReplaced(settings: Settings, layer: SettingsLayer): Settings {
  const { providers = {}, worktree } = layer;
  const kept = Object.entries(settings.providers).map(([name, provider]) => [
    name,
    providers[name]?.apiKeyEnv ? { ...provider, apiKeyCommand: undefined } : provider,
  ]);
  const share = worktree?.share ? [] : settings.worktree.share;
  return {
    ...settings,
    providers: Object.fromEntries(kept),
    worktree: { ...settings.worktree, share },
    keybindings: without(settings.keybindings, layer.keybindings),
    mcpServers: without(settings.mcpServers, layer.mcpServers),
    languageServers: without(settings.languageServers, layer.languageServers),
    externalAgents: without(settings.externalAgents, layer.externalAgents),
  };
}

/** Objects merge key by key and lists are concatenated, so no later file can drop a deny rule or a disabled tool. */
function merge<T>(base: T, over: unknown): T {
  if (over === undefined) return base;
  if (Array.isArray(base) && Array.isArray(over)) return [...base, ...over] as T;
  if (!isObject(base) || !isObject(over)) return over as T;
  const merged = Object.entries(over).map(([key, value]) => [key, merge(base[key], value)]);
  return { ...base, ...Object.fromEntries(merged) };
}
