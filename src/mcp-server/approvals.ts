// Puts the children's requests to the user. Nothing that the client's model writes answers one.
import {
  CLIENT_CAPABILITIES_META_KEY,
  type ClientCapabilities,
  type ElicitRequestFormParams,
  type InputRequiredResult,
  inputRequired,
  inputResponse,
  type Server,
  type ServerContext,
} from "@modelcontextprotocol/server";
import { DAY_MS } from "../base/clock.ts";
import { escapeControls } from "../base/escape-controls.ts";
import { clipMiddle } from "../base/text.ts";
import {
  likenessOf,
  type RequestAnswer,
  summarizeRequest,
  summarizeRequests,
  type UserRequest,
} from "../client/requests.ts";
import type { Sessions } from "./sessions.ts";

const MAX_LISTED = 10;
const MAX_SUMMARY_LENGTH = 1000;

export interface OpenRequest {
  session: string;
  request: UserRequest;
}

interface Reply {
  action: string;
  content?: Record<string, unknown>;
}

export class Approvals {
  /** By id, the open requests that the client has been sent, as a form or in a result. */
  readonly #known = new Map<string, OpenRequest & { withdrawal: AbortController }>();

  constructor(private readonly sessions: Sessions) {}

  /**
   * Takes the requests that are open in a session. Where the server can send a form by itself, it does so for the new
   * ones. Returns whether any is left that the client can learn of only from a result.
   */
  update(session: string, requests: readonly UserRequest[], server: Server, context: ServerContext): boolean {
    const open = new Set(requests.map(({ id }) => id));
    for (const [id, known] of this.#known) {
      if (known.session !== session || open.has(id)) continue;
      known.withdrawal.abort();
      this.#known.delete(id);
    }
    const fresh = this.#unknownAmong(requests.map((request) => ({ session, request })));
    if (declaredIn(context) || !hasForms(server.getClientCapabilities())) return fresh.length > 0;
    for (const one of fresh.filter(fitsForm)) {
      const { signal } = this.#remember(one);
      // The form outlasts this call, since the user may take longer than a call may.
      server
        .request({ method: "elicitation/create", params: formFor(one) }, { signal, timeout: DAY_MS })
        .then((reply) => this.#answer(one, reply))
        .catch(() => {});
    }
    return !fresh.every(fitsForm);
  }

  /** Since MCP 2026-07-28, forms are a call's result, and the client repeats the call with the user's answers. */
  asForms(requests: readonly OpenRequest[], context: ServerContext): InputRequiredResult | undefined {
    const fresh = this.#unknownAmong(requests).filter(fitsForm).slice(0, MAX_LISTED);
    if (fresh.length === 0 || !hasForms(declaredIn(context))) return undefined;
    for (const one of fresh) this.#remember(one);
    const forms = fresh.map((one) => [one.request.id, inputRequired.elicit(formFor(one))]);
    return inputRequired({ inputRequests: Object.fromEntries(forms) });
  }

  /** Returns whether a form came back with no answer, as when the user closed it. */
  async takeAnswers(context: ServerContext): Promise<boolean> {
    const { mcpReq } = context;
    let isAnyLeft = false;
    if (!hasForms(declaredIn(context))) return false;
    for (const id of Object.keys(mcpReq.inputResponses ?? {})) {
      const [known, reply] = [this.#known.get(id), inputResponse(mcpReq.inputResponses, id)];
      if (known && reply.kind === "elicit" && !(await this.#answer(known, reply))) isAnyLeft = true;
    }
    return isAnyLeft;
  }

  /** For a result. */
  describe(requests: readonly OpenRequest[]): string {
    if (requests.length === 0) return "";
    for (const one of this.#unknownAmong(requests)) this.#remember(one);
    const summaries = summarizeRequests(requests.map(({ request }) => request));
    const lines = summaries
      .slice(0, MAX_LISTED)
      .map(({ id, summary }) => `Request ${id}: ${escapeControls(clipMiddle(summary, MAX_SUMMARY_LENGTH))}`);
    if (summaries.length > MAX_LISTED) lines.push(`[${summaries.length - MAX_LISTED} more. "covey ps" lists them.]`);
    const attach = [...new Set(requests.map(({ session }) => `"covey attach ${session}"`))].join(" or ");
    const advice = `Only the user may answer, so tell them: they run "covey answer ${summaries[0]?.id} allow" (or deny), or ${attach}. Then call wait again.`;
    return ["Waiting for the user's approval:", ...lines, advice].join("\n");
  }

  /** One for each set of like requests, since one answer ends them all. */
  #unknownAmong(requests: readonly OpenRequest[]): OpenRequest[] {
    const keyOf = ({ session, request }: OpenRequest) => session + likenessOf(request);
    const seen = new Set([...this.#known.values()].map(keyOf));
    return requests.filter((one) => !seen.has(keyOf(one)) && seen.add(keyOf(one)));
  }

  #remember(one: OpenRequest): AbortController {
    const withdrawal = new AbortController();
    this.#known.set(one.request.id, { ...one, withdrawal });
    return withdrawal;
  }

  /** A form that was closed, or is filled in wrongly, leaves the request open for `covey answer`. */
  async #answer({ session, request }: OpenRequest, { action, content }: Reply): Promise<boolean> {
    const choice = action === "decline" ? "deny" : action === "accept" && content?.answer;
    if (choice !== "allow" && choice !== "deny") return false;
    const allow: RequestAnswer = request.kind === "review" ? { choice: "merge" } : request.kind === "confirm" || "once";
    await this.sessions.use(session, (client) => client.answer(request.id, choice === "allow" ? allow : null));
    return true;
  }
}

/** Since MCP 2026-07-28, a client declares its capabilities with each call. */
const declaredIn = ({ mcpReq }: ServerContext) =>
  (mcpReq.envelope as Record<string, ClientCapabilities | undefined> | undefined)?.[CLIENT_CAPABILITIES_META_KEY];

/** An empty declaration means forms. */
const hasForms = (capabilities: ClientCapabilities | undefined): boolean =>
  capabilities?.elicitation !== undefined && (Boolean(capabilities.elicitation.form) || !capabilities.elicitation.url);

const fitsForm = ({ request: { kind, params } }: OpenRequest): boolean =>
  kind === "approve" || kind === "confirm" || (kind === "review" && params.choices.includes("merge"));

/** The field is required and has no default, so that a client which accepts every form allows nothing. */
const formFor = ({ request }: OpenRequest): ElicitRequestFormParams => ({
  message: `Covey: ${escapeControls(summarizeRequest(request).summary)}`,
  requestedSchema: {
    type: "object",
    properties: {
      answer: {
        type: "string",
        title: request.kind === "review" ? "Merge it?" : "Allow it once?",
        enum: ["allow", "deny"],
      },
    },
    required: ["answer"],
  },
});
