// Reads the proofs of agents' merges from their worktrees.
import { type ProofSummary, summarizeProofs } from "../contract/describe-proof.ts";
import type { StoredProof } from "../store/proof.ts";
import type { Store } from "../store/store.ts";
import type { WorktreeRecord } from "../store/worktrees.ts";

/** The proof of a worktree's latest merge, with the tests that its earlier merges changed too. */
export function proofOf({ proof, earlierProofs = [] }: WorktreeRecord): StoredProof | undefined {
  const all = proof ? [...earlierProofs, proof] : earlierProofs;
  const latest = all.at(-1);
  return latest && { ...latest, testsChanged: [...new Set(all.flatMap(({ testsChanged }) => testsChanged))] };
}

/**
 * Returns the proof of the merge that ended a persistent agent's turn, if there was one. It joins the earlier proofs,
 * so that it is reported once and the next merge starts without it.
 */
export function takeProofOfTurn({ worktrees }: Store, worktree: WorktreeRecord): StoredProof | undefined {
  const { id, proof, earlierProofs = [] } = worktree;
  if (proof) worktrees.update(id, { proof: undefined, earlierProofs: [...earlierProofs, proof] });
  return proof;
}

/** Sums up the merges that have landed from these worktrees, if any has. */
export function summarizeMerges(worktrees: readonly WorktreeRecord[]): ProofSummary | undefined {
  const landed = worktrees.flatMap(({ proof, earlierProofs = [], outcome }) =>
    proof && outcome === "merged" ? [...earlierProofs, proof] : earlierProofs,
  );
  return landed.length > 0 ? summarizeProofs(landed) : undefined;
}
