// Reads the proofs of agents' merges from their worktrees.
import { type ProofSummary, summarizeProofs } from "../contract/describe-proof.ts";
import type { DetailedProof } from "../contract/proof.ts";
import { detailedProofOf } from "../store/proof.ts";
import type { Store } from "../store/store.ts";
import { landedProofsOf, type WorktreeRecord } from "../store/worktrees.ts";

/** The proof of a worktree's latest merge, with the tests that its earlier merges changed too. */
export function proofOf({ proof, earlierProofs = [] }: WorktreeRecord): DetailedProof | undefined {
  const all = proof ? [...earlierProofs, proof] : earlierProofs;
  const latest = all.at(-1);
  const testsChanged = [...new Set(all.flatMap((each) => each.testsChanged))];
  return latest && { ...detailedProofOf(latest), testsChanged };
}

/**
 * Returns the proof of the merge that ended a persistent agent's turn, if there was one. It joins the earlier proofs,
 * so that it is reported once and the next merge starts without it. The proof of work that was taken out is dropped.
 */
export function takeProofOfTurn({ worktrees }: Store, worktree: WorktreeRecord): DetailedProof | undefined {
  const { id, proof } = worktree;
  if (proof) worktrees.update(id, { proof: undefined, earlierProofs: landedProofsOf(worktree) });
  return proof?.hasLanded && detailedProofOf(proof);
}

/** Sums up the merges that have landed from these worktrees, if any has. */
export function summarizeMerges(worktrees: readonly WorktreeRecord[]): ProofSummary | undefined {
  const landed = worktrees.flatMap(landedProofsOf);
  return landed.length > 0 ? summarizeProofs(landed) : undefined;
}
