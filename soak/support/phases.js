/** What kills must hit. A full run fails if one of these got none. */
export const PHASES = {
  starting: "a start or a recovery",
  working: "agents at work",
  check: "a merge's check",
  merge: "the landing of one merge",
  batch: "the landing of a batch",
  "/undo": "the landing of /undo",
  "/redo": "the landing of /redo",
  "/rewind": "the landing of /rewind",
  session: "a background session's process",
  client: "a background session's client",
};
