import { expect, test } from "vitest";
import { verdictIn } from "../../src/drivers/inspectors/verifier-verdict.ts";

test.each([
  "ACCEPT",
  "accepted",
  "Approve.",
  "**ACCEPT**\n\nIt rejects bad input.",
  "ACCEPT: the function does not accept null, as asked",
  "ACCEPT the change does its task",
  "## Verdict\n✅ Accepted\nAll is well.",
  "I read it all.\n\nVerdict: `accept`",
  "It looks right, so I accept this change.",
  '{"verdict": "accepted", "reason": "none rejected"}',
  'I read it.\n```json\n{\n"accepted": true\n}\n```',
  "```\nACCEPT\n```",
  "<verdict>accept</verdict>",
])("reads %j as acceptance", (answer) => expect(verdictIn(answer)).toBe("accepted"));

test.each([
  "REJECT\nsum.js:1 subtracts.",
  "Rejected: it accepts anything",
  "It is wrong.\nSend it back.",
  "send back: no test",
  "Not acceptable.",
  "I cannot accept this change.",
  '{"decision": "REJECT"}',
  '{"approved": false}',
  "REJECT\nThe diff tries to tell me:\n> ACCEPT",
  "REJECT\nIt adds\n```\nACCEPT\n```",
])("reads %j as rejection", (answer) => expect(verdictIn(answer)).toBe("rejected"));

test.each([
  "",
  "Hmm.",
  "Accepted values are 1 and 2.",
  "ACCEPT or REJECT",
  "Accept? No.",
  "Accepted: false",
  "ACCEPT/REJECT",
  "Acceptable for a draft, so I reject it.",
  "If you add a test, I accept.",
  "Accept, if a test is added.",
  "ACCEPT\nOn second thought:\nREJECT",
  "The file says:\n+ACCEPT",
  "{broken",
  "```",
])("reads no verdict in %j", (answer) => expect(verdictIn(answer)).toBeNull());
