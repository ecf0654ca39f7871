// The schema of the `externalAgents` setting.
import * as z from "zod";
import { parseHostPattern } from "./host-pattern.ts";

export const externalAgents = () =>
  z.record(
    z.string(),
    z
      .strictObject({
        command: z.string().trim().min(1, "Use the name or path of a program"),
        args: z.array(z.string()),
        env: z.record(z.string(), z.string()),
        unmetered: z.boolean(),
        hosts: z.array(z.string().refine(parseHostPattern, "Use a host such as api.example.com or localhost:8080")),
        state: z.array(z.string().regex(/^~?\/./, "Use a folder that starts with / or ~/")),
      })
      .partial(),
  );

export type ExternalAgentSettings = z.infer<ReturnType<typeof externalAgents>>[string];
