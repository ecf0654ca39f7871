// A session as the JSON data that a front gets.
import { join } from "node:path";
import type { Session } from "../../session/session.ts";
import type { SessionSummary, Snapshot } from "../session-client.ts";

export function summaryOf({ id, reader, unfinished, branch }: Session): SessionSummary {
  const record = branch?.record;
  const place = record && { branch: { name: record.name, startedIn: join(record.checkout.root, record.subfolder) } };
  return {
    id,
    cwd: reader.cwd,
    ...place,
    main: reader.main,
    totals: reader.totals(),
    isQuiet: reader.isQuiet,
    unfinished,
  };
}

export const commandsOf = ({ commands }: Session): Snapshot["commands"] =>
  commands.map(({ name, does, verbs = [], more }) => ({
    name,
    description: does,
    verbs: [...verbs],
    ...(more && { hasMore: true as const }),
  }));

/** The commands that come and go, such as an MCP server's prompts. */
export const moreCommandsOf = ({ commands }: Session): Snapshot["commands"] =>
  commands.flatMap(({ more }) => more?.list() ?? []).map(({ name, does }) => ({ name, description: does, verbs: [] }));
