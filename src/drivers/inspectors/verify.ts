import { hash } from "node:crypto";
import { messageOf } from "../../base/errors.ts";
import { oneLine } from "../../base/text.ts";
import { VERIFIER_KEY_PREFIX } from "../../store/agent-spec.ts";
import type { AgentRecord } from "../../store/agents.ts";
import type { Store } from "../../store/store.ts";
import type { Verification, WorkToVerify } from "../../workspace/merge/merge.ts";
import type { Inspection, Inspectors, Question } from "./inspectors.ts";
import { taskOf } from "./material.ts";
import { ASK_FOR_VERDICT, verifierBrief } from "./verifier-brief.ts";
import { type Verdict, verdictIn } from "./verifier-verdict.ts";

/**
 * Has a verifier assess an agent's work. The verifier is a child of that agent, and sends it no report. Its key stands
 * for the task and the files, so the same work is assessed once. Rejects only if the signal aborts.
 */
export async function verifyWork(
  { store, inspectors }: { store: Store; inspectors: Inspectors },
  agent: AgentRecord,
  subject: WorkToVerify,
  signal: AbortSignal,
): Promise<Verification> {
  const task = taskOf(store, agent);
  const { worktree, work } = subject;
  const identity = JSON.stringify([worktree.id, work.base, work.tree, task]);
  const question: Question<Verdict> = {
    role: "verifier",
    title: `Verify: ${agent.spec.title}`,
    key: `${VERIFIER_KEY_PREFIX}${agent.id}:${hash("sha256", identity)}`,
    verifies: worktree.id,
    brief: async (room) => verifierBrief(task, subject, await inspectors.viewerOf(agent, worktree, signal), room),
    read: verdictIn,
    askAgain: `Your answer gave no clear verdict. ${ASK_FOR_VERDICT}`,
  };
  try {
    return verificationOf(await inspectors.ask(agent, question, signal));
  } catch (error) {
    signal.throwIfAborted();
    return { verdict: null, reasons: `Its verifier could not start. ${messageOf(error)}` };
  }
}

function verificationOf({ inspector: { state, outcome }, finding: verdict }: Inspection<Verdict>): Verification {
  const { answer = "", note = null } = outcome ?? {};
  if (verdict) return { verdict, reasons: answer };
  if (state !== "done")
    return { verdict, reasons: `Its verifier ${state === "failed" ? "failed" : "was stopped"}. ${note ?? ""}` };
  return { verdict, reasons: `Its verifier gave no clear verdict. ${note ?? `It said: ${oneLine(answer, 500)}`}` };
}
