// An outside parent's tasks come through no call of `agent`, and must not escape the rules and hooks on that tool.
import * as z from "zod";
import { UsageError } from "../../base/errors.ts";
import { isCoveredBy } from "../../base/tool-pattern.ts";
import type { OutsideTask } from "../../contract/outside-parent.ts";
import { textsOf } from "../../environment/moments.ts";
import { rulesForInput } from "../../policy/rules/named-rules.ts";
import { citeRule } from "../../settings/rule.ts";
import { subjectOf } from "../../tree/agent-info.ts";
import type { RunParts } from "../runs.ts";

type AgentCall = { tasks: (Omit<OutsideTask, "maxTurns"> & { max_turns?: number })[] };

const ONLY_IN_COVEY = "lets only the user approve it, in Covey itself";
const refusal = (reason: string) => new UsageError(`No task was started, as ${reason}`);

/** Throws unless the tasks may start. Returns them as the hooks have left them. `id` is the call's, for the hooks. */
export async function allowedTasks(parts: RunParts, tasks: readonly OutsideTask[], id: string): Promise<OutsideTask[]> {
  if (isCoveredBy(parts.settings.tools.disabled, "agent")) throw refusal('the setting tools.disabled names "agent".');
  let call: AgentCall = { tasks: tasks.map(({ maxTurns, ...rest }) => ({ ...rest, max_turns: maxTurns })) };
  const rewriter = (await askExtensions(parts, call, id)).findLast(({ input }) => input);
  if (rewriter) {
    const parsed = parts.catalog.tools.find(({ name }) => name === "agent")?.parameters.safeParse(rewriter.input);
    if (!parsed?.success)
      throw refusal(`a hook made the tasks invalid. ${parsed ? z.prettifyError(parsed.error) : ""}`);
    call = parsed.data as AgentCall;
    // The other extensions have seen only the old tasks.
    await askExtensions(parts, call, id, rewriter.extension);
  }
  refuseIfRuleObjects(parts, call);
  return call.tasks.map(({ max_turns, ...rest }) => ({ ...rest, maxTurns: max_turns }));
}

/** Runs the `toolCall` handlers as for a call by the main agent. Throws if one objects. */
async function askExtensions({ moments, store, tree, closing }: RunParts, input: object, id: string, except?: string) {
  const agent = subjectOf(store, tree.main);
  const place = { cwd: tree.main.spec.cwd, signal: closing.signal };
  const answers = await moments.dispatch("toolCall", { agent, id, tool: "agent", input }, place, except);
  const blocks = [...textsOf(answers, "block"), ...textsOf(answers, "stop")];
  if (blocks.length > 0) throw refusal(`a hook refused it: ${blocks.join("\n")}`);
  const asks = [...textsOf(answers, "ask"), ...textsOf(answers, "askUser")];
  if (asks.length > 0) throw refusal(`a hook ${ONLY_IN_COVEY}: ${asks.join("\n")}`);
  return answers;
}

function refuseIfRuleObjects({ settings }: RunParts, call: AgentCall): void {
  const { rules } = settings.permissions;
  const forAllRoles = rules.filter(({ tool, name }) => !name && isCoveredBy(tool ? [tool] : [], "agent"));
  const rule = [...forAllRoles, ...rulesForInput(rules, "agent", call)].find(({ decision }) => decision !== "allow");
  if (rule) throw refusal(`the rule ${citeRule(rule)} ${rule.decision === "ask" ? ONLY_IN_COVEY : "denies it"}.`);
}
