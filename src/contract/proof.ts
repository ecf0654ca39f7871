/** The evidence for a merge. Covey makes it, never the agent whose work it is about. */
export interface Proof {
  /** The outcome of the check on the merged result. With "none", no check ran. */
  check: "passed" | "failed" | "already failing" | "none";
  /** Present if the check gave different results on the same files. */
  flaky?: true;
  /** The existing test files that the agent edited or deleted, relative to the repository's root. */
  testsChanged: string[];
  /** With `verify`: the outcome of the tests as they were before, run against the new code. */
  oldTests: "passed" | "failed" | null;
  /** With `verify`: whether the new tests fail against the old code, as tests of a real change do. */
  newTestsFailedBefore: boolean | null;
  verifier: "accepted" | "rejected" | null;
}

/** A proof with the details that are shown beside it. */
export interface DetailedProof extends Proof {
  /** The check's command, if there is one. */
  command?: string;
  /** Why a check that Covey found was skipped. It completes "It was not checked, as …". */
  whySkipped?: string;
  /** With "already failing": the tests that fail with and without the work, as far as the output names them. */
  stillFailing?: string[];
}
