import { SANDBOX_MODES, type Settings, type SettingsLayer, stricterMode } from "./schema.ts";

const LIMITS = ["maxDepth", "maxConcurrent", "maxAgents", "maxTurns", "maxMessages"] as const;

type Limits<Key extends string> = Record<Key, number | null>;

/**
 * Keeps the parts of an untrusted project's settings that only tighten `current`, and lists the rest as ignored. This
 * is an allowlist, so a new setting needs trust until it is added here.
 */
export function onlyTightening(layer: SettingsLayer, current: Settings): { layer: SettingsLayer; ignored: string[] } {
  const { $schema: _, tools, permissions = {}, subagents = {}, budget = {}, ...rest } = layer;
  const { sandbox: askedSandbox = current.sandbox, worktree = {}, merge = {}, ...others } = rest;
  const { fallback, ...otherWorktree } = worktree;
  const { reviewThreshold = {}, verify, ...otherMerge } = merge;
  const ignored = [
    ...Object.keys(others),
    ...Object.keys(otherWorktree).map((key) => `worktree.${key}`),
    ...Object.keys(otherMerge).map((key) => `merge.${key}`),
  ];

  const mode = stricterMode(permissions.mode ?? "auto", current.permissions.mode);
  if (permissions.mode && permissions.mode !== mode) ignored.push("permissions.mode");

  const rules = permissions.rules?.filter((rule) => rule.decision !== "allow");
  if (rules?.length !== permissions.rules?.length) ignored.push("the allow rules in permissions");

  const limits = { ...current.subagents };
  for (const key of LIMITS) {
    const asked = subagents[key] ?? limits[key];
    if (asked > limits[key]) ignored.push(`subagents.${key}`);
    else limits[key] = asked;
  }
  const background = subagents.background ?? limits.background;
  if (background !== limits.background && (background === true || limits.background === "never")) {
    ignored.push("subagents.background");
  } else {
    limits.background = background;
  }

  const isLooser = SANDBOX_MODES.indexOf(askedSandbox) < SANDBOX_MODES.indexOf(current.sandbox);
  if (isLooser) ignored.push("sandbox");
  if (fallback === "shared" && current.worktree.fallback === "fail") ignored.push("worktree.fallback");
  if (verify === false && current.merge.verify) ignored.push("merge.verify");

  /** Applies the `asked` limits that do not exceed the `present` ones, and ignores the rest. `null` means no limit. */
  function lowered<Key extends string>(name: string, present: Limits<Key>, asked: Partial<Limits<Key>>): Limits<Key> {
    const result = { ...present };
    for (const [key, limit] of Object.entries(asked) as [Key, number | null][]) {
      if ((limit ?? Number.POSITIVE_INFINITY) > (present[key] ?? Number.POSITIVE_INFINITY))
        ignored.push(`${name}.${key}`);
      else result[key] = limit;
    }
    return result;
  }

  const kept: SettingsLayer = {
    tools,
    permissions: { mode, rules },
    subagents: limits,
    budget: lowered("budget", current.budget, budget),
    sandbox: isLooser ? undefined : askedSandbox,
    worktree: { fallback: fallback === "fail" ? fallback : undefined },
    merge: {
      verify: verify || undefined,
      reviewThreshold: lowered("merge.reviewThreshold", current.merge.reviewThreshold, reviewThreshold),
    },
  };
  return { layer: kept, ignored };
}
