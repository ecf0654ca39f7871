import { oneLine, roughDuration, table } from "../../base/text.ts";
import { describeCost } from "../../base/usage.ts";
import type { ListedSession } from "../../client/session-launcher.ts";
import { listLiveSessions } from "../../client/socket/live-sessions.ts";
import { printLine, warn } from "../../print/output.ts";
import { withRuntime } from "../open-runtime.ts";

const MAX_TITLE_LENGTH = 50;

export async function ps(asJson: boolean): Promise<void> {
  const sessions = await withRuntime(({ services }) => listLiveSessions(services, warn));
  if (asJson) printLine(JSON.stringify(sessions));
  else printLine(sessions.length > 0 ? describeSessions(sessions) : "No session is running or interrupted.");
}

function describeSessions(sessions: readonly ListedSession[]): string {
  const rows = sessions.map(({ session, state, startedAt, usage, cwd, title }) => [
    session,
    state,
    roughDuration(Date.now() - startedAt),
    describeCost(usage),
    oneLine(cwd, Number.POSITIVE_INFINITY),
    oneLine(title, MAX_TITLE_LENGTH),
  ]);
  const [heading = "", ...lines] = table([["Session", "State", "Age", "Cost", "Directory", "Title"], ...rows]).split(
    "\n",
  );
  // Further lines are indented more, so that a model's text cannot pass for another request.
  const requestsOf = ({ requests }: ListedSession) =>
    requests.map(({ id, summary }) => `  ${id}  ${summary.replaceAll("\n", "\n      ")}`);
  const has = (state: ListedSession["state"]) => sessions.some((session) => session.state === state);
  const advice = [
    ...(has("waiting") ? ["To answer a request: covey answer <request> <allow|deny|text>"] : []),
    ...(has("interrupted")
      ? ["To carry one on: covey -b -r <session> --recover. To drop it: covey stop <session>"]
      : []),
  ];
  const listed = sessions.flatMap((session, index) => [lines[index], ...requestsOf(session)]);
  return [heading, ...listed, ...(advice.length > 0 ? ["", ...advice] : [])].join("\n");
}
