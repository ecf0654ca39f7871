import { resolve } from "node:path";
import type { CreateElicitationRequest, ToolCall, ToolCallContent } from "@agentclientprotocol/sdk";
import { dig } from "../base/json.ts";
import { clipMiddle, oneLine } from "../base/text.ts";
import { type Approval, type RequestAnswer, summarizeRequest, type UserRequest } from "../client/requests.ts";
import type { SessionClient } from "../client/session-client.ts";
import { ANSWER_IN_PROMPT, choicesFor } from "./choices.ts";
import type { Capabilities } from "./params.ts";
import { describeCall, fenced, textContent } from "./tool-calls.ts";
import type { TreeFeed } from "./tree-feed.ts";
import type { Wire } from "./wire.ts";

const MAX_TITLE_LENGTH = 300;
const MAX_DIFF_LENGTH = 100_000;

type Question = Extract<UserRequest, { kind: "ask" }>;

/** Puts a session's requests to the editor, and passes its answers back. Anything but a valid answer declines. */
export class Dialogs {
  readonly #open = new Map<string, AbortController>();
  /** The open questions that the user will answer in a prompt, oldest first. */
  readonly #awaitingPrompt = new Set<string>();

  constructor(
    private readonly wire: Wire,
    private readonly capabilities: Capabilities,
    private readonly client: SessionClient,
    private readonly tree: TreeFeed,
    private readonly cwd: string,
    /** Ends the prompts in progress and not their work, since an editor takes no prompt during another. */
    private readonly endPrompts: () => void,
  ) {}

  open(request: UserRequest): void {
    if (this.#open.has(request.id)) return;
    const withdrawal = new AbortController();
    this.#open.set(request.id, withdrawal);
    this.#ask(request, withdrawal.signal)
      .then(async (answer) => {
        if (withdrawal.signal.aborted) return;
        if (this.#awaitingPrompt.has(request.id)) this.endPrompts();
        else await this.client.answer(request.id, answer);
      })
      // The session has ended, and its requests with it.
      .catch(() => {});
  }

  /** Takes the request back from the editor, and does not answer it. */
  withdraw(id: string): void {
    this.#open.get(id)?.abort();
    this.#open.delete(id);
    this.#awaitingPrompt.delete(id);
  }

  /** Resolves with whether a question was waiting for this prompt, and has taken it as its answer. */
  async answerWithPrompt(text: string): Promise<boolean> {
    const [id] = this.#awaitingPrompt;
    if (id === undefined) return false;
    this.#awaitingPrompt.delete(id);
    return this.client.answer(id, text);
  }

  /** Makes these the open requests. */
  showOnly(requests: readonly UserRequest[]): void {
    const wanted = new Set(requests.map(({ id }) => id));
    for (const id of this.#open.keys()) if (!wanted.has(id)) this.withdraw(id);
    for (const request of requests) this.open(request);
  }

  #ask(request: UserRequest, signal: AbortSignal): Promise<RequestAnswer> {
    const isInForm = request.kind === "ask" && this.capabilities.elicitation?.form;
    return isInForm ? this.#askInForm(request, signal) : this.#askPermission(request, signal);
  }

  async #askInForm(request: Question, signal: AbortSignal): Promise<RequestAnswer> {
    const form: CreateElicitationRequest = {
      sessionId: this.tree.sessionOf(request.params.agent.id),
      mode: "form",
      message: summarizeRequest(request).summary,
      requestedSchema: {
        type: "object",
        properties: { answer: { type: "string", title: "Answer" } },
        required: ["answer"],
      },
    };
    const result = await this.wire.request("elicitation/create", form, signal);
    const answer = dig(result, "content", "answer");
    return dig(result, "action") === "accept" && typeof answer === "string" && answer.trim() ? answer : null;
  }

  async #askPermission(request: UserRequest, signal: AbortSignal): Promise<RequestAnswer> {
    const { tree } = this;
    const agent = "agent" in request.params ? request.params.agent.id : null;
    const isAboutCall = request.kind === "approve" && !request.params.host;
    const running = isAboutCall ? tree.feedOf(request.params.agent.id).findCall(request.params) : undefined;
    if (running && isAboutCall && request.params.replacement) running.approved = this.#diffOf(request.params);
    const toolCallId = running?.toolCallId ?? `request-${request.id}`;
    const toolCall = { ...this.#describe(request), toolCallId, status: "pending" } as const;
    if (!running) tree.send({ sessionUpdate: "tool_call", ...toolCall }, agent);

    const choices = choicesFor(request);
    const options = choices.map(({ answer: _, ...option }) => option);
    const params = { sessionId: tree.sessionOf(agent), toolCall, options };
    const outcome = dig(await this.wire.request("session/request_permission", params, signal), "outcome");
    const picked = dig(outcome, "outcome") === "selected" ? dig(outcome, "optionId") : undefined;
    const chosen = choices.find(({ optionId }) => optionId === picked);
    const isAllowed = chosen?.kind.startsWith("allow");
    if (!running)
      tree.send({ sessionUpdate: "tool_call_update", toolCallId, status: isAllowed ? "completed" : "failed" }, agent);
    else if (isAllowed) tree.send({ sessionUpdate: "tool_call_update", toolCallId, status: "in_progress" }, agent);
    if (request.kind === "ask" && picked === ANSWER_IN_PROMPT && !signal.aborted) {
      this.#awaitingPrompt.add(request.id);
      tree.main.say(`${request.params.question}\n\nYour next prompt is the answer.`);
    }
    return chosen?.answer ?? null;
  }

  /** The title may be cut, so the content has all that the user decides on. */
  #describe(request: UserRequest): Omit<ToolCall, "toolCallId"> {
    const { kind, params } = request;
    const { summary } = summarizeRequest(request);
    const title = oneLine(summary, MAX_TITLE_LENGTH);
    switch (kind) {
      case "approve": {
        const subject = params.replacement ? this.#diffOf(params) : textContent(fenced(summary));
        return { ...describeCall(params, this.cwd), title, content: [...subject, ...textContent(params.reason)] };
      }
      case "plan":
        return { title: "Carry out this plan?", kind: "switch_mode", content: textContent(params.plan) };
      case "review": {
        const diff = fenced(clipMiddle(params.diff, MAX_DIFF_LENGTH), "diff");
        return { title, kind: "edit", content: [summary, diff].flatMap(textContent) };
      }
      case "confirm":
        return { title: params.title, kind: "other", content: textContent(fenced(params.text)) };
      case "ask":
        return { title, kind: "other", content: textContent(params.question) };
    }
  }

  #diffOf({
    tool,
    path = ".",
    replacement: { before, after } = { before: "", after: "" },
  }: Approval): ToolCallContent[] {
    const oldText = tool === "write" && before === "" ? null : before;
    return [{ type: "diff", path: resolve(this.cwd, path), oldText, newText: after }];
  }
}
