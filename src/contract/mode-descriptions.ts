import type { PermissionMode } from "./enums.ts";

export const MODE_DESCRIPTIONS: Record<PermissionMode, string> = {
  plan: "nothing is changed",
  ask: "every edit and command asks",
  edits: "edits in the project are free, and so are ordinary commands in the sandbox",
  auto: "edits and commands are free",
};
