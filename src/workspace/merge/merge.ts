// Decides what happens to a finished task's work: it lands, goes back to the agent, or waits for a person.

import { explainWriteError, isFullDisk } from "../../base/disk-errors.ts";
import { clipMiddle, listOf } from "../../base/text.ts";
import type { Merge } from "../../contract/changes.ts";
import type { FileScope } from "../../store/agent-spec.ts";
import { detailedProofOf } from "../../store/proof.ts";
import { testsChangedBy } from "../check/test-files.ts";
import { fromRaw } from "../git/raw-path.ts";
import type { Work } from "../worktree/work.ts";
import { patchOf } from "../worktree/work-ref.ts";
import type { Worktree } from "../worktree/worktree.ts";
import type { MergeServices } from "./merge-queue.ts";
import { type MergeAttempt, type MergeMode, MergeRequest } from "./merge-request.ts";
import { statsOfMerge } from "./merged-files.ts";
import { conflictingFiles } from "./plan.ts";
import { rebaseOnto, stillInConflict } from "./rebase.ts";
import { reviewReasonsFor } from "./review-reasons.ts";
import { findStrays } from "./strays.ts";
import { gatherTestEvidence, type TestEvidence } from "./test-evidence.ts";

/** A busy target can cause a new conflict each time, through no fault of the agent's. */
const MAX_CONFLICTS_SENT_BACK = 3;
const MAX_NAMED = 10;
const MAX_REASONS_LENGTH = 8000;

type ReviewChoice = "merge" | "partial" | "send back" | "keep" | "discard";

export interface MergeReview {
  worktree: { id: string; path: string };
  reason: string;
  /** The worktree's changes, as a patch. */
  diff: string;
  conflicts: string[];
  choices: ReviewChoice[];
}

/** With "send back", the note is passed to the agent. `null` cancels the review, which keeps the worktree. */
export type ReviewAnswer = { choice: ReviewChoice; note?: string } | null;

export interface WorkToVerify {
  worktree: Worktree;
  work: Work;
  evidence: TestEvidence;
}

/** Without a verdict, `reasons` says why there is none. */
export interface Verification {
  verdict: "accepted" | "rejected" | null;
  reasons: string;
}

export interface MergeOptions {
  signal: AbortSignal;
  /** The caller's additional reasons for a review. */
  concerns: readonly string[];
  /** Limits the files that the work may change. */
  scopes?: readonly FileScope[];
  review(review: MergeReview): Promise<ReviewAnswer>;
  /** If set, the work lands only once this has accepted it. */
  verify?(subject: WorkToVerify): Promise<Verification>;
  /** Shows a progress message to the user. */
  tell(text: string): void;
  /** Called once work has landed. */
  onMerge?(merge: Merge): void;
}

/**
 * What the caller should do with the worktree, which it still holds. `done` means that all the work has landed, or
 * there was none.
 */
export type MergeVerdict =
  { kind: "done" | "discard" } | { kind: "keep"; reason: string } | { kind: "send back"; text: string };

/** Rejects only if the signal aborts. Any other failure keeps the work. */
export async function mergeWork(
  services: MergeServices,
  worktree: Worktree,
  options: MergeOptions,
): Promise<MergeVerdict> {
  services.merges.arrivals.expect(worktree.id);
  try {
    worktree.throwIfDeleted();
    const work = await worktree.work();
    const files = listOf(work.reverted.map(fromRaw), MAX_NAMED);
    if (files)
      worktree.note(
        `Its worktree went back to a commit without the uncommitted changes to ${files}. The merge does not undo those.`,
      );
    // An earlier try was about work that has since been changed or taken out.
    if (!worktree.record.proof?.hasLanded) worktree.update({ proof: undefined });
    return work.paths.length === 0
      ? { kind: "done" }
      : await new MergeDecision(services, worktree, work, options).decide();
  } catch (error) {
    if (options.signal.aborted) throw error;
    const reason = `It could not be merged. ${explainWriteError(error)}`;
    // The reason goes to the agent's parent, but only the user can make room.
    if (isFullDisk(error)) options.tell(reason);
    return keep(reason);
  } finally {
    services.merges.arrivals.end(worktree.id);
  }
}

export const describeConflict = (files: readonly string[]): string =>
  `It conflicts with changes to ${listOf(files, MAX_NAMED)}.`;

export const describeUnresolved = (files: readonly string[]): string =>
  `Conflicts are still unresolved in ${listOf(files, MAX_NAMED)}.`;

const keep = (reason: string): MergeVerdict => ({ kind: "keep", reason });

const CAUSES = {
  check: "the check failed",
  conflict: "it conflicts",
  review: "the review asked",
  scope: "it changes files outside its task's",
  verifier: "the verifier rejected it",
};
const MERGE_AGAIN_NOTICE = "Your work is merged again when you finish.";

class MergeDecision {
  constructor(
    private readonly services: MergeServices,
    private readonly worktree: Worktree,
    private readonly work: Work,
    private readonly options: MergeOptions,
  ) {}

  async decide(): Promise<MergeVerdict> {
    const { worktree, work, options, services } = this;
    const unresolved = await stillInConflict(worktree, work);
    const strays = findStrays(worktree, work, options.scopes);
    // Such work never reaches the queue, which makes the proof of all other work.
    if (strays || unresolved.length > 0)
      worktree.addToProof({ testsChanged: await testsChangedBy(worktree.objects, work) });
    if (strays) {
      const isFinal = (worktree.record.sentBack.scope ?? 0) >= services.settings.merge.repairs;
      return isFinal ? keep(strays.reason) : this.#sendBack("scope", strays.request);
    }
    if (unresolved.length > 0) {
      const reason = describeUnresolved(unresolved);
      const answer = await this.#answerToConflict(reason, unresolved, []);
      return this.#applyAnswer(answer, reason, async () =>
        this.#sendBack("conflict", `${reason} Resolve them.`, answer),
      );
    }
    const concerns = [...options.concerns, ...(await reviewReasonsFor(worktree, work, services))];
    return this.#attempt(concerns.length > 0 || options.verify ? "trial" : "whole", concerns);
  }

  async #attempt(mode: MergeMode, concerns: readonly string[]): Promise<MergeVerdict> {
    const attempt = await this.services.merges.attempt(new MergeRequest(this.worktree, this.work, mode, this.options));
    switch (attempt.kind) {
      case "landed":
        return this.#afterLanding(attempt);
      case "held":
        return keep(attempt.reason);
      case "check failed":
        return mode === "partial"
          ? keep(`It has conflicts, and with its clean hunks alone the check ${attempt.failure}`)
          : this.#afterFailedCheck(attempt);
      case "conflict":
        return this.#afterConflict(attempt, concerns);
      case "clean": {
        const objection = await this.#verify(attempt);
        if (objection) return objection;
        if (concerns.length === 0) return this.#attempt("whole", []);
        const reason = concerns.join(" ");
        const answer = await this.#review(reason, [], ["merge"]);
        if (answer?.choice === "merge") return this.#attempt("whole", []);
        const text = `The user reviewed your work and sent it back unmerged. ${reason}`;
        return this.#applyAnswer(answer, `It waits for a review. ${reason}`, async () =>
          this.#sendBack("review", text, answer),
        );
      }
    }
  }

  /** Returns `null` if the work may land. */
  async #verify(trial: Extract<MergeAttempt, { plan: unknown }>): Promise<MergeVerdict | null> {
    const { worktree, work, services, options } = this;
    if (!options.verify) return null;
    options.tell("verifying its work");
    const evidence = await gatherTestEvidence(services.checks, worktree, trial, options.signal);
    worktree.addToProof({ oldTests: evidence.oldTests, newTestsFailedBefore: evidence.newTestsFailedBefore });
    const { verdict, reasons } = await options.verify({ worktree, work, evidence });
    worktree.addToProof({ verifier: verdict });
    if (verdict === "accepted") return null;
    const text = clipMiddle(reasons.trim(), MAX_REASONS_LENGTH);
    if (!verdict) return keep(`It was not verified. ${text}`);
    if ((worktree.record.sentBack.verifier ?? 0) >= services.settings.merge.repairs)
      return keep(`The verifier rejected it:\n${text}`);
    const advice = "Mend that in the files. The verifier does not see your answer.";
    return this.#sendBack("verifier", `Your work was not merged. A verifier rejected it:\n${text}\n\n${advice}`);
  }

  async #afterLanding({ rejects, landed }: Extract<MergeAttempt, { kind: "landed" }>): Promise<MergeVerdict> {
    // The lines are counted after the merge lock is released, so that the next merge does not wait for that.
    const files = await statsOfMerge(this.worktree.objects, landed);
    const { proof } = this.worktree.record;
    const target = this.worktree.target();
    const into = target.worktree?.id ?? null;
    this.options.onMerge?.({ files, into, isPartial: rejects.length > 0, proof: proof && detailedProofOf(proof) });
    if (rejects.length > 0) return keep(`Its clean hunks were merged. The rest is in ${listOf(rejects, MAX_NAMED)}.`);
    await this.services.merges.giveWayToNextCheck(target, this.options.signal);
    return { kind: "done" };
  }

  async #afterFailedCheck({
    plan,
    snapshot,
    failure,
  }: Extract<MergeAttempt, { kind: "check failed" }>): Promise<MergeVerdict> {
    const { worktree, work, services } = this;
    if (worktree.record.sentBack.check >= services.settings.merge.repairs)
      return keep(`On the merged result, the check ${failure}`);
    await rebaseOnto(services, worktree, work, snapshot, plan.blocked);
    const advice =
      "Your worktree now holds that merged result, with all your work as uncommitted changes. Find the cause and mend it, without weakening the check.";
    return this.#sendBack(
      "check",
      `Your work was not merged. With the others' changes, the check ${failure}\n\n${advice}`,
    );
  }

  async #afterConflict(
    { plan, snapshot }: Extract<MergeAttempt, { plan: unknown }>,
    concerns: readonly string[],
  ): Promise<MergeVerdict> {
    const files = conflictingFiles(plan);
    const reason = [describeConflict(files), ...concerns].join(" ");
    const answer = await this.#answerToConflict(reason, files, ["partial"]);
    if (answer?.choice === "partial") return this.#attempt("partial", []);
    return this.#applyAnswer(answer, reason, async () => {
      const lines = (await rebaseOnto(this.services, this.worktree, this.work, snapshot, plan.blocked)).map(
        (line) => `- ${line}.`,
      );
      const start = `Your work was not merged. ${describeConflict(files)} Your worktree now holds those changes too, with all your work as uncommitted changes.`;
      const text = `${start} Resolve the conflicts so that both sides' intent survives:\n${lines.join("\n")}`;
      return this.#sendBack("conflict", text, answer);
    });
  }

  async #answerToConflict(reason: string, files: string[], choices: ReviewChoice[]): Promise<ReviewAnswer> {
    const isAutomatic = this.services.settings.merge.onConflict === "agent";
    if (isAutomatic && this.worktree.record.sentBack.conflict < MAX_CONFLICTS_SENT_BACK) return { choice: "send back" };
    return this.#review(reason, files, choices);
  }

  /** Asks the user. The merge lock is not held meanwhile, so other merges continue. */
  async #review(reason: string, conflicts: string[], extraChoices: ReviewChoice[]): Promise<ReviewAnswer> {
    const { id, path } = this.worktree.record;
    const diff = fromRaw(await patchOf(this.worktree.objects, this.work));
    const choices: ReviewChoice[] = ["send back", ...extraChoices, "keep", "discard"];
    const answer = await this.options.review({ worktree: { id, path }, reason, diff, conflicts, choices });
    return answer && choices.includes(answer.choice) ? answer : null;
  }

  async #applyAnswer(
    answer: ReviewAnswer,
    reason: string,
    sendBack: () => Promise<MergeVerdict>,
  ): Promise<MergeVerdict> {
    if (answer?.choice === "send back") return sendBack();
    return answer?.choice === "discard" ? { kind: "discard" } : keep(reason);
  }

  #sendBack(cause: keyof typeof CAUSES, text: string, answer?: ReviewAnswer): MergeVerdict {
    const { sentBack } = this.worktree.record;
    if (cause !== "review") this.worktree.update({ sentBack: { ...sentBack, [cause]: (sentBack[cause] ?? 0) + 1 } });
    this.options.tell(`sent back, as ${CAUSES[cause]}`);
    const note = answer?.note?.trim();
    return {
      kind: "send back",
      text: [text, note && `The user says: ${note}`, MERGE_AGAIN_NOTICE].filter(Boolean).join("\n"),
    };
  }
}
