import { untilAborted } from "../../base/async.ts";
import { messageOf } from "../../base/errors.ts";
import { checkLimit, LIMITS } from "../../base/limits.ts";
import { RefusalError } from "../../base/refusal.ts";
import type { AgentHooks } from "../../environment/agent-hooks.ts";
import { type Call, noteIn } from "../../policy/policy.ts";
import type { SentMail } from "../../remote/turn.ts";
import type { Mail } from "../../store/inbox.ts";
import type { LiveAgent } from "../../tree/lifecycle.ts";
import type { RemoteState } from "./remote-state.ts";
import type { RemoteServices } from "./services.ts";
import type { TaskAllowance } from "./task-allowance.ts";
import type { CheckedCall } from "./worker-input.ts";

type Question = Exclude<CheckedCall, { name: "updates" | "stopping" }>;
type Params<Name> = Extract<CheckedCall, { name: Name }>["params"];

export const sentMail = ({ id, sender, ...letter }: Mail): SentMail => ({ id, sender, letter });

interface AttemptParts {
  /** Unique among all attempts of all tasks. */
  id: string;
  worker: string;
  agent: LiveAgent;
  hooks: AgentHooks;
  state: RemoteState;
  allowance: TaskAllowance;
  /** Aborts when the attempt is replaced, or its task is over. */
  signal: AbortSignal;
}

/** Answers what one attempt asks of the session. Whatever it says, it acts as its own agent. */
export class WorkerCalls {
  readonly #replies = new Map<string, Promise<unknown>>();

  constructor(
    private readonly parts: AttemptParts,
    private readonly services: RemoteServices,
  ) {}

  /** `signal` aborts when this copy of the call needs no answer any more. */
  answer(call: Question, signal: AbortSignal): Promise<unknown> {
    const wanted = AbortSignal.any([signal, this.parts.signal]);
    if (call.name === "listen") return this.#listen(call.params, wanted);
    const key = `${this.parts.id}/${call.name}/${encodeURIComponent(call.params.key)}`;
    const earlier = this.parts.state.replyTo<{ reply: unknown }>(key);
    if (earlier) return Promise.resolve(earlier.reply);
    const open = this.#replies.get(key);
    // If the copy that came first is withdrawn, this one asks again.
    if (open) return open.catch((error) => (wanted.aborted ? Promise.reject(error) : this.answer(call, signal)));
    const reply = this.#answerOnce(call, key, wanted).finally(() => this.#replies.delete(key));
    this.#replies.set(key, reply);
    return reply;
  }

  /** The reply is stored with its effect, so that a call that comes again after a crash has none. */
  async #answerOnce(call: Exclude<Question, { name: "listen" }>, key: string, signal: AbortSignal) {
    const { state, allowance } = this.parts;
    const keep = (effect: () => unknown) =>
      this.services.store.transaction(() => {
        const reply = effect();
        state.saveReply(key, { reply });
        return reply;
      });
    signal.throwIfAborted();
    if (call.name === "send") return keep(() => this.#send(call.params));
    const reply = await (call.name === "allowance"
      ? this.#extendAllowance(call.params, key, signal)
      : call.name === "approve"
        ? this.#approve(call.params, key, signal)
        : call.name === "ask"
          ? this.#ask(call.params, key, signal)
          : allowance.whileWaiting(() => this.#beforeCall(call.params, key)));
    this.parts.signal.throwIfAborted();
    return keep(() => {
      if (call.name === "allowance") allowance.store();
      return reply;
    });
  }

  #extendAllowance({ least, whole, unused }: Params<"allowance">, key: string, signal: AbortSignal) {
    const { state, allowance } = this.parts;
    const returned = `${key}/returned`;
    if (unused && !state.replyTo(returned))
      this.services.store.transaction(() => {
        state.saveReply(returned, true);
        allowance.giveBack(unused);
      });
    return allowance.extend(least, signal, whole);
  }

  async #listen(known: Params<"listen">, signal: AbortSignal) {
    const { agent } = this.parts;
    for (;;) {
      signal.throwIfAborted();
      const { id, isPaused } = agent.record;
      const mail = this.services.store.inbox.pending(id).filter((item) => item.id > known.after);
      const mode = this.services.mode();
      if (mail.length > 0 || isPaused !== known.isPaused || mode !== known.mode)
        return { mail: mail.map(sentMail), isPaused, mode };
      await untilAborted(agent.untilWoken(), signal);
    }
  }

  /** `null` if nobody is here to approve. */
  async #approve({ request }: Params<"approve">, key: string, signal: AbortSignal) {
    const { approve, queue } = this.services.dialogs;
    if (!approve) return null;
    const { id, spec } = this.parts.agent.record;
    const { input, access, replacement } = request;
    const reason = `on the worker ${this.parts.worker}, ${request.reason}`;
    const shown = { ...request, input, access, replacement, reason, agent: { id, title: spec.title } };
    const answer = await queue.run(signal, () => approve(shown, signal), key);
    // A request that is withdrawn is answered with "deny", which is not the user's word.
    signal.throwIfAborted();
    const note = noteIn(answer);
    return answer === "once" || answer === "always" ? answer : note ? { deny: note } : "deny";
  }

  #ask({ question }: Params<"ask">, key: string, signal: AbortSignal): Promise<boolean> {
    const { agent, allowance } = this.parts;
    checkLimit(LIMITS.message, question);
    return allowance.whileWaiting(() =>
      untilAborted(this.services.tree.askParent(agent.record.id, question, key), signal),
    );
  }

  #send({ to, text }: Params<"send">) {
    const { resolver, tree } = this.services;
    const { record } = this.parts.agent;
    try {
      if (!record.spec.authority.tools.includes("send_message")) throw new Error("You cannot send messages.");
      checkLimit(LIMITS.message, text);
      const { id, spec } = resolver.findRecipient(record, to);
      const isQueued = tree.send(record.id, id, text) === "queued";
      const when = isQueued ? "before its next request" : 'when a task names it in "resume"';
      return { text: `Queued for ${id} "${spec.title}". It gets it ${when}.`, isError: false };
    } catch (error) {
      return { text: messageOf(error), isError: true };
    }
  }

  async #beforeCall({ tool, input }: Params<"beforeCall">, id: string) {
    const call: Call = { id, tool, input, access: undefined, preview: () => undefined };
    const rewrite = (changed: object) => {
      if (JSON.stringify(changed) === JSON.stringify(input)) return call;
      throw new RefusalError(
        `Refused: a hook wants this call to be ${JSON.stringify(changed)}, and Covey cannot change a call on a worker. Make that call instead.`,
      );
    };
    const judged = await this.parts.hooks
      .judgeByExtensions(call, rewrite)
      .catch((error) => (error instanceof RefusalError ? { refusal: error.message } : Promise.reject(error)));
    return "refusal" in judged ? judged : { reasonsToAsk: judged.reasonsToAsk };
  }
}
