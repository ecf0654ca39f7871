import type { Environment } from "../../process/processes.ts";
import type { Settings } from "../../settings/schema.ts";
import { projectCheck } from "../../workspace/check/find-check.ts";
import { Git, type GitGuard } from "../../workspace/git/git.ts";
import { locateRepository } from "../../workspace/git/repository.ts";
import type { Finding } from "./finding.ts";

/** Says which command guards merges, without running it. */
export async function describeMergeCheck(
  { check }: Settings["merge"],
  cwd: string,
  services: { env: Environment; gitGuard: GitGuard },
): Promise<Finding[]> {
  const finding = (grade: Finding["grade"], line: string) => [{ subject: "Check", grade, lines: [line] }];
  if (check === null) return finding("ok", "None, as merge.check is null.");
  if (check !== undefined) return finding("ok", `${check}, from merge.check.`);
  try {
    const { checkout, subfolder } = await locateRepository(cwd, services.env);
    const machine = { root: checkout.root, env: services.env };
    const found = await projectCheck(Git.of(checkout, services), "HEAD", subfolder, machine);
    return found
      ? finding("ok", `${found.command}, found in the project. It runs before each merge.`)
      : finding("warning", "The last commit has no tests that Covey knows. Set merge.check to have merges checked.");
  } catch {
    // The finding on git says why there can be no merges.
    return [];
  }
}
