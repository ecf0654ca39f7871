// The schema of the `externalAgents` setting.
import * as z from "zod";

export const externalAgents = z.record(
  z.string(),
  z
    .strictObject({
      command: z.string().trim().min(1),
      args: z.array(z.string()),
      env: z.record(z.string(), z.string()),
      unmetered: z.boolean(),
    })
    .partial(),
);

export type ExternalAgentSettings = z.infer<typeof externalAgents>[string];
