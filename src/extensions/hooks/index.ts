// The commands in the `hooks` setting, run at the moments that their events stand for.
import { homedir } from "node:os";
import { resolve } from "node:path";
import type { Extension, Subject } from "../../api/index.ts";
import { expandTilde } from "../../base/paths.ts";
import { Hooks } from "./run-hooks.ts";

type Call = { agent: Subject; id: string; tool: string; input: unknown; cwd: string };

const aboutAgent = ({ id, parent, role }: Subject) => (parent === null ? {} : { agent_id: id, agent_type: role });

/** Scripts written for Claude Code look for `file_path`. */
function aboutCall({ agent, id, tool, input, cwd }: Call, userHome: string) {
  const { path } = input as { path?: unknown };
  const isFile = typeof path === "string" && ["read", "write", "edit", "notebook_edit"].includes(tool);
  const file = isFile && { file_path: resolve(cwd, expandTilde(path, userHome)) };
  return { ...aboutAgent(agent), tool_name: tool, tool_use_id: id, tool_input: { ...(input as object), ...file } };
}

/** With the names that Claude Code has for it. A guard on edits sees those of notebooks too. */
const namesOf = (tool: string) => [
  tool,
  tool.replaceAll("_", ""),
  ...({ agent: ["task"], notebook_edit: ["edit"] }[tool] ?? []),
];

export const hooks: Extension = (host) => {
  const all = new Hooks(host);
  const userHome = host.env.HOME || homedir();

  if (all.has("SessionStart"))
    host.at("sessionStart", async (moment) => {
      const { source } = moment;
      const { context, block } = await all.run("SessionStart", moment, { source }, [source]);
      if (block) host.warn(`A SessionStart hook says: ${block}`);
      return { context };
    });

  if (all.has("SessionEnd"))
    host.at("sessionEnd", (moment) => all.run("SessionEnd", moment, { reason: moment.reason }, [moment.reason]));

  if (all.has("UserPromptSubmit"))
    host.at("prompt", (moment) => all.run("UserPromptSubmit", moment, { prompt: moment.text }));

  if (all.has("PreToolUse"))
    host.at("toolCall", (moment) => all.run("PreToolUse", moment, aboutCall(moment, userHome), namesOf(moment.tool)));

  if (all.has("PostToolUse"))
    host.at("toolResult", async (moment) => {
      const input = { ...aboutCall(moment, userHome), tool_response: { text: moment.text, is_error: moment.isError } };
      const { block, context } = await all.run("PostToolUse", moment, input, namesOf(moment.tool));
      const remark = [block, context].filter(Boolean).join("\n");
      return remark ? { context: `[A hook of the user's says: ${remark}]` } : {};
    });

  if (all.has("SubagentStart"))
    host.at("agentStart", (moment) => all.run("SubagentStart", moment, aboutAgent(moment.agent), [moment.agent.role]));

  if (["Stop", "SubagentStop", "TeammateIdle"].some((event) => all.has(event)))
    host.at("answer", async (moment) => {
      const { agent, text, timesSentBack } = moment;
      const input = { ...aboutAgent(agent), stop_hook_active: timesSentBack > 0, last_assistant_message: text };
      const { block } = await (agent.parent
        ? all.run("SubagentStop", moment, input, [agent.role])
        : all.run("Stop", moment, input));
      if (block || agent.group?.kind !== "team") return { sendBack: block };
      const about = { ...input, teammate_name: agent.name, team_name: agent.group.title };
      return { sendBack: (await all.run("TeammateIdle", moment, about)).block };
    });

  for (const [event, name] of [
    ["TaskCreated", "taskCreate"],
    ["TaskCompleted", "taskComplete"],
  ] as const)
    if (all.has(event))
      host.at(name, (moment) => {
        const { agent, task } = moment;
        const about = { task_id: task.id, task_subject: task.subject, task_description: task.description };
        const who = { teammate_name: agent.name ?? "lead", team_name: task.team };
        return all.run(event, moment, { ...aboutAgent(agent), ...about, ...who });
      });

  if (all.has("WorktreeCreate"))
    host.at("worktreeCreate", (moment) => all.run("WorktreeCreate", moment, { worktree_path: moment.path }));

  if (all.has("WorktreeRemove"))
    host.at("worktreeRemove", (moment) => all.run("WorktreeRemove", moment, { worktree_path: moment.path }));
};
