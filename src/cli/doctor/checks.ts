import { messageOf } from "../../base/errors.ts";
import { projectRoot } from "../../base/paths.ts";
import { isOnPath } from "../../base/programs.ts";
import { externalModelOf } from "../../drivers/acp/naming.ts";
import { serverKinds } from "../../languages/catalogue.ts";
import type { Providers } from "../../model/providers/providers.ts";
import { defaultModel } from "../../model/providers/server-info.ts";
import { Processes } from "../../process/processes.ts";
import type { Services } from "../../runtime/services.ts";
import { guardSecrets, type ProjectOptions, settingsAt } from "../../runtime/without-session.ts";
import { realDirectory } from "../../session/choose-session.ts";
import { DEFAULT_SETTINGS, type Settings } from "../../settings/schema.ts";
import { GitInspector } from "../../workspace/git/inspector.ts";
import {
  gitVersion,
  locateRepository,
  MIN_GIT_VERSION,
  WorktreesUnavailableError,
} from "../../workspace/git/repository.ts";
import { gitTrustOf, RepositoryGuard } from "../../workspace/git/repository-guard.ts";
import { checkExternalAgents } from "./agents-check.ts";
import type { Finding } from "./finding.ts";
import { describeMergeCheck } from "./merge-check.ts";
import { checkRemote } from "./remote-check.ts";
import { checkSandbox } from "./sandbox-check.ts";

/**
 * The checks of `covey doctor`: finds what would stop or weaken a session in a directory. Calls no model and runs no
 * key command.
 */
export async function diagnose(services: Services, project: ProjectOptions & { model?: string }): Promise<Finding[]> {
  const cwd = realDirectory(project.cwd);
  const { settings, finding } = checkSettings(services, project);
  const processes = new Processes(services.newId(), services.env);
  const providers = guardSecrets(services, settings, processes);
  const asyncFindings = await Promise.all([
    checkGit(services, settings, { ...project, cwd }),
    describeMergeCheck(settings.merge, cwd, {
      env: services.env,
      gitGuard: new RepositoryGuard(new GitInspector(services.env), () => gitTrustOf(false, "edits")),
    }),
    checkSandbox({ ...services, processes }, settings, cwd),
    checkRemote(settings.remote, services.env),
  ]);
  const syncFindings = [
    checkKeys(settings, providers),
    checkTmux(services, settings),
    checkLanguages(services, settings),
    checkExternalAgents(settings, { ...services, projectRoot: projectRoot(cwd) }),
  ];
  return [
    finding,
    await checkModel({ ...settings, model: project.model ?? settings.model }, providers, services),
    ...asyncFindings.flat(),
    ...syncFindings.flat(),
    checkDatabase(services),
  ];
}

function checkSettings(services: Services, project: ProjectOptions): { settings: Settings; finding: Finding } {
  const subject = "Settings";
  try {
    const { settings, warnings, sources } = settingsAt(services, project);
    const read = sources.length > 0 ? `Read ${sources.join(", ")}.` : "None are set, so the defaults apply.";
    return {
      settings,
      finding: { subject, grade: warnings.length > 0 ? "warning" : "ok", lines: [read, ...warnings] },
    };
  } catch (error) {
    const lines = [messageOf(error), "The checks below use the defaults."];
    return { settings: DEFAULT_SETTINGS, finding: { subject, grade: "problem", lines } };
  }
}

async function checkModel(
  { model, modelAliases }: Settings,
  providers: Providers,
  { keyFiles, http }: Services,
): Promise<Finding> {
  const subject = "Model";
  try {
    const { provider, ref } = providers.resolve(model ?? (await defaultModel(providers, http)), modelAliases);
    const source = provider.keyCommand ? "its apiKeyCommand" : provider.keyVariable;
    const key = source ? `with the key from ${keyFiles.get(source) ?? source}` : "with no key variable";
    return { subject, grade: "ok", lines: [`${ref}, ${key}. No request was sent to try it.`] };
  } catch (error) {
    return { subject, grade: "problem", lines: messageOf(error).split("\n") };
  }
}

/**
 * Checks the keys of the models that roles and aliases name. Otherwise a missing key shows only when a child starts.
 */
function checkKeys(settings: Settings, providers: Providers): Finding[] {
  const { agents, modelAliases } = settings;
  const named = [...Object.values(agents).flatMap(({ model }) => model ?? []), ...Object.values(modelAliases)];
  const lines = [...new Set(named)].flatMap((model) => {
    try {
      if (model !== "inherit" && !externalModelOf(model, settings)) providers.resolve(model, modelAliases);
      return [];
    } catch (error) {
      return `${model}: ${messageOf(error)}`;
    }
  });
  return lines.length > 0 ? [{ subject: "Keys", grade: "warning", lines }] : [];
}

function checkTmux({ env }: Services, { extensions }: Settings): Finding {
  const subject = "tmux";
  if (isOnPath("tmux", env.PATH))
    return { subject, grade: "ok", lines: ["It is installed, so teammates can have panes."] };
  return extensions.team.mode === "tmux"
    ? {
        subject,
        grade: "problem",
        lines: ['It is not installed. Install it, or set extensions.team.mode to "in-process".'],
      }
    : { subject, grade: "warning", lines: ["It is not installed. Install it if you want --teammate-mode tmux."] };
}

function checkLanguages({ env }: Services, { languageServers }: Settings): Finding[] {
  const problems: string[] = [];
  const kinds = serverKinds(languageServers, env.PATH, (problem) => problems.push(problem));
  for (const { name, command } of kinds)
    if (!command.startsWith(".") && !isOnPath(command, env.PATH))
      problems.push(`${command} was not found. Install it, or fix languageServers.${name}.command.`);
  const found =
    kinds.map(({ name }) => name).join(", ") || "None is set or on the PATH, so there is no code_intel tool";
  return [
    {
      subject: "Languages",
      grade: problems.length > 0 ? "warning" : "ok",
      lines: problems.length > 0 ? problems : [`${found}.`],
    },
  ];
}

export const failedDatabase = (problem: string): Finding => ({
  subject: "Database",
  grade: "problem",
  lines: [problem],
});

function checkDatabase({ store }: Services): Finding {
  try {
    return { subject: "Database", grade: "ok", lines: [store.check()] };
  } catch (error) {
    return failedDatabase(messageOf(error));
  }
}

async function checkGit(
  { env, store }: Services,
  { worktree, permissions }: Settings,
  { cwd, trust }: ProjectOptions,
): Promise<Finding> {
  const subject = "Git";
  try {
    const [{ checkout }, version] = await Promise.all([locateRepository(cwd, env), gitVersion(cwd, env)]);
    const gitTrust = gitTrustOf(trust === true || store.trusts(projectRoot(cwd)), permissions.mode);
    const obstacle = await new RepositoryGuard(new GitInspector(env), () => gitTrust).whyNoSnapshot(checkout);
    if (obstacle) throw new WorktreesUnavailableError(obstacle);
    return { subject, grade: "ok", lines: [`git ${version}. Worktrees can be made of ${checkout.root}.`] };
  } catch (error) {
    const refuses = worktree.fallback === "fail";
    const effect = `Tasks that ask for one ${refuses ? "are refused" : "run in the shared directory"}.`;
    const lines = [
      `No worktree can be made, as ${messageOf(error)}.`,
      effect,
      `Worktrees need git ${MIN_GIT_VERSION} or later, and a repository with a commit.`,
    ];
    return { subject, grade: refuses ? "problem" : "warning", lines };
  }
}
