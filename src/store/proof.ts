import type { DetailedProof, Proof } from "../contract/proof.ts";

export interface StoredProof extends DetailedProof {
  /** The work that it is about has been merged. */
  hasLanded?: true;
}

export const EMPTY_PROOF: Proof = {
  check: "none",
  testsChanged: [],
  oldTests: null,
  newTestsFailedBefore: null,
  verifier: null,
};

export const detailedProofOf = ({ hasLanded, ...proof }: StoredProof): DetailedProof => proof;

export const publicProofOf = ({ command, whySkipped, stillFailing, ...proof }: DetailedProof): Proof => proof;
