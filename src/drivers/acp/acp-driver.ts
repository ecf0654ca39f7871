import type { Outcome } from "../../store/agents.ts";
import type { Driver } from "../driver.ts";

/** Runs another program's agent over the Agent Client Protocol. */
export class AcpDriver implements Driver {
  turn(): Promise<Outcome> {
    throw new Error("External agents cannot run yet.");
  }
}
