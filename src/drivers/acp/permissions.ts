// Judges an external agent's permission requests as calls of Covey's own tools.
import type { PermissionOptionKind, RequestPermissionOutcome } from "@agentclientprotocol/sdk";
import { objectsIn } from "../../base/json.ts";
import { RefusalError } from "../../base/refusal.ts";
import { isCoveredBy } from "../../base/tool-pattern.ts";
import type { AgentHooks } from "../../environment/agent-hooks.ts";
import type { Call } from "../../policy/policy.ts";
import type { Authority } from "../../store/agent-spec.ts";
import type { Action } from "./tool-calls.ts";

export interface Refusal {
  tool: string;
  text: string;
}

interface Judges {
  hooks: AgentHooks;
  authority: Authority;
  disabledTools: readonly string[];
  /** No command could need the user's approval, so one that is known only by its title needs none either. */
  allowsAnyCommand: boolean;
  signal: AbortSignal;
}

/** Options are picked by kind, since their ids differ. Never "allow_always": Covey would not be asked again. */
export function choose(options: unknown, answer: "allow" | "reject"): RequestPermissionOutcome | undefined {
  const kinds: PermissionOptionKind[] = answer === "allow" ? ["allow_once"] : ["reject_once", "reject_always"];
  const [option] = kinds.flatMap((kind) => objectsIn(options).filter((offered) => offered.kind === kind));
  return typeof option?.optionId === "string" ? { outcome: "selected", optionId: option.optionId } : undefined;
}

function hasTool({ tools, sourced }: Authority, disabled: readonly string[], tool: string): boolean {
  if (tool === "external") return true;
  if (!tool.startsWith("mcp__")) return tools.includes(tool);
  return (
    !isCoveredBy([...disabled, ...sourced.unwanted], tool) && (!sourced.wanted || isCoveredBy(sourced.wanted, tool))
  );
}

/** Resolves with the first refusal, or with `null` if every action may go ahead. */
export async function judgeActions(
  id: string,
  actions: readonly Action[],
  { hooks, authority, disabledTools, allowsAnyCommand, signal }: Judges,
): Promise<Refusal | null> {
  const withheld = actions.find(({ tool }) => !hasTool(authority, disabledTools, tool));
  if (withheld) return { tool: withheld.tool, text: "Refused: the agent's role or the settings withhold this tool." };
  for (const [index, { tool, input, access, replacement, doubt }] of actions.entries()) {
    const preview = () => replacement;
    const call: Call = { id: index === 0 ? id : `${id}_${index}`, tool, input, access, preview, staysConfined: true };
    const rewrite = (changed: object) => {
      if (JSON.stringify(changed) === JSON.stringify(input)) return call;
      throw new RefusalError(
        `Refused: a hook wants this call to be ${JSON.stringify(changed)}, and Covey cannot change the call of an external agent.`,
      );
    };
    const reasonsToAsk = doubt && !(allowsAnyCommand && access?.kind === "command") ? [doubt] : [];
    const decision = await hooks
      .authorize(call, rewrite, reasonsToAsk, signal)
      .catch((error) => (error instanceof RefusalError ? { refusal: error.message } : Promise.reject(error)));
    if ("refusal" in decision) return { tool, text: decision.refusal };
  }
  return null;
}
