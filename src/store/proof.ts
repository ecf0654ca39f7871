import type { Proof } from "../contract/proof.ts";

/** A worktree's proof, with the details that reports add to it. */
export interface StoredProof extends Proof {
  /** The check's command, if there is one. */
  command?: string;
  /** Why a check that Covey found was skipped. It completes "It was not checked, as …". */
  whySkipped?: string;
  /** With "already failing": the tests that fail with and without the work, as far as the output names them. */
  stillFailing?: string[];
  /** The part of `testsChanged` that has landed. It stays listed when the worktree's later work is merged. */
  testsMerged?: string[];
}

export const EMPTY_PROOF: Proof = {
  check: "none",
  testsChanged: [],
  oldTests: null,
  newTestsFailedBefore: null,
  verifier: null,
};

export const publicProofOf = ({ command, whySkipped, stillFailing, testsMerged, ...proof }: StoredProof): Proof =>
  proof;
