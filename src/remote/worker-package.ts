// Loads Temporal's worker package, an optional peer that only the machines of workers install.
import manifest from "../../package.json" with { type: "json" };
import { codeOf, messageOf } from "../base/errors.ts";
import { oneLine } from "../base/text.ts";

export type WorkerPackage = typeof import("@temporalio/worker");

/** It has its own copy of Temporal's client, so only plain data may pass between it and the bundled one. */
export async function loadWorkerPackage(): Promise<WorkerPackage> {
  try {
    return await import("@temporalio/worker");
  } catch (error) {
    const problem =
      codeOf(error) === "ERR_MODULE_NOT_FOUND"
        ? "is not installed"
        : `cannot be loaded (${oneLine(messageOf(error), 200)})`;
    const wanted = `@temporalio/worker@${manifest.devDependencies["@temporalio/worker"]}`;
    throw new Error(
      `A worker needs the package @temporalio/worker, which ${problem}. Install it beside Covey: npm install --global ${wanted}, without --global if Covey is installed in a project.`,
    );
  }
}
