import { type KeyedMutex, untilAborted } from "../../base/async.ts";
import { messageOf } from "../../base/errors.ts";
import { RefusalError } from "../../base/refusal.ts";
import { oneLine } from "../../base/text.ts";
import type { HostRule } from "../../contract/sessions.ts";
import { type Approver, noteIn } from "../../policy/policy.ts";
import {
  type Destination,
  type HostPattern,
  LOCALHOST,
  parseHostPattern,
  withPort,
} from "../../settings/host-pattern.ts";
import { citeRule, type Rule } from "../../settings/rule.ts";
import { isPrivateAddress, isPrivateLiteral } from "./private-addresses.ts";
import type { Registries } from "./registries.ts";

const MAX_NOTE_LENGTH = 1000;

export interface HostAccessServices {
  rules: readonly Rule[];
  registries: Registries;
  /** `approve` is unset if nobody can answer. */
  dialogs: { queue: Pick<KeyedMutex, "run">; approve?: Approver };
  /** Changes when a run ends. */
  runNumber(): number;
  saveRule(rule: HostRule): void;
  newId(): string;
}

/** The hosts that an external agent calls by itself. */
export interface ProviderHosts {
  /** Host patterns that need no rule. */
  hosts: readonly string[];
  /** It works without this host, so the user is not asked about it. */
  isUnneeded(host: string): boolean;
}

/** The command that wants a connection. */
export interface Requester {
  agent: { id: string; title: string };
  command: string;
  provider?: ProviderHosts;
  /** Aborts when the command ends. */
  ended: AbortSignal;
  whileWaiting<T>(answer: Promise<T>): Promise<T>;
}

const STRICTEST_FIRST = ["deny", "ask", "allow"];

/** The rule that allows the destination. It names the port unless that is the web's. */
function ruleFor(destination: Destination): HostRule {
  const isWeb = [80, 443].includes(destination.port) && destination.host !== LOCALHOST;
  return { tool: "bash", host: isWeb ? destination.host : withPort(destination), decision: "allow" };
}

export class BlockedConnection extends RefusalError {
  /** The user has said no, by an answer or a deny rule. */
  readonly isUsersChoice: boolean;

  /** `needsRuleFor` is the destination that a rule would have to allow. */
  constructor(destination: Destination, why: string, options: { needsRuleFor?: Destination; isUsersChoice?: boolean }) {
    const rule = options.needsRuleFor && JSON.stringify(ruleFor(options.needsRuleFor));
    const remedy = rule ? ` The rule ${rule} in the user's settings would allow it.` : "";
    super(`a connection to ${withPort(destination)} was blocked, as ${why}.${remedy}`);
    this.isUsersChoice = options.isUsersChoice ?? false;
  }
}

const deniedBy = (rule: Rule, destination: Destination) =>
  new BlockedConnection(destination, `the rule ${citeRule(rule)} applies`, { isUsersChoice: true });

/** Decides where a session's sandboxed commands may connect. The user's answers hold for all its agents. */
export class HostAccess {
  readonly #rules: { rule: Rule; pattern: HostPattern }[];
  readonly #approved = new Set<string>();
  /** The run in which the user declined each host. A later run may ask again. */
  readonly #declinedIn = new Map<string, { run: number; note: string | undefined }>();
  readonly #openQuestions = new Map<string, Promise<void>>();

  constructor(private readonly services: HostAccessServices) {
    this.#rules = services.rules
      .flatMap((rule) => {
        const pattern = rule.tool === "bash" && rule.host && parseHostPattern(rule.host);
        return pattern ? { rule, pattern } : [];
      })
      .sort((a, b) => STRICTEST_FIRST.indexOf(a.rule.decision) - STRICTEST_FIRST.indexOf(b.rule.decision));
  }

  /** The ports of the user's loopback that a rule or `ownHosts` names, and that the command's package registries use. */
  async usersPorts(
    command: string,
    ownHosts: readonly string[] = [],
  ): Promise<{ port: number; isRegistry: boolean }[]> {
    const patterns = [
      ...this.#rules.map(({ pattern }) => pattern),
      ...ownHosts.flatMap((host) => parseHostPattern(host) ?? []),
    ];
    const named = patterns.flatMap(({ port, matches }) => (port && matches({ host: LOCALHOST, port }) ? port : []));
    const ofRegistries = await this.services.registries.loopbackPorts(command).catch((): number[] => []);
    return [...new Set([...named, ...ofRegistries])]
      .filter((port) => this.#rulesFor({ host: LOCALHOST, port })[0]?.rule.decision !== "deny")
      .map((port) => ({ port, isRegistry: ofRegistries.includes(port) }));
  }

  /**
   * Throws a `BlockedConnection` unless the host may be reached. It comes before a name is resolved, since a lookup can
   * carry data out too. `isRegistry` says that the destination is known to be one.
   */
  async checkHost(destination: Destination, requester: Requester, isRegistry = false): Promise<void> {
    if (isPrivateLiteral(destination.host))
      return this.checkAddress(destination, destination.host, requester, isRegistry);
    if (this.#ownPatternFor(destination, requester)) return;
    const [first] = this.#rulesFor(destination);
    if (first) return this.#follow(first.rule, destination, requester);
    if (this.#isApproved(destination) || (await this.#isRegistry(destination, requester))) return;
    await this.#ask(destination, requester);
  }

  /** Throws a `BlockedConnection` unless the host, which is allowed, may lead to this address. */
  async checkAddress(destination: Destination, address: string, requester: Requester, isRegistry = false) {
    const resolved = { host: address, port: destination.port };
    const isLiteral = address === destination.host;
    // Only a provider that is named exactly may be on a private address.
    const isOwn = this.#ownPatternFor(destination, requester)?.includes("*") === false;
    if (isOwn && isLiteral) return;
    const rules = this.#rulesFor(resolved);
    const rule = rules.find(({ rule, pattern }) => pattern.isAddress || (isLiteral && rule.decision === "deny"))?.rule;
    if (rule) return this.#follow(rule, resolved, requester);
    if (isRegistry || isOwn || !isPrivateAddress(address) || (await this.#isRegistry(destination, requester))) return;
    const what = address === LOCALHOST ? "the user's own machine" : `the private address ${address}`;
    throw new BlockedConnection(destination, `it ${isLiteral ? "is" : "leads to"} ${what}`, { needsRuleFor: resolved });
  }

  /** Says why a command did not reach the server that the user has on this port. */
  whyNotForwarded(port: number): BlockedConnection {
    const destination = { host: LOCALHOST, port };
    const rule = this.#rulesFor(destination)[0]?.rule;
    if (rule?.decision === "deny") return deniedBy(rule, destination);
    const why = "the server on that port is the user's, and your commands have a localhost of their own";
    return new BlockedConnection(destination, why, { needsRuleFor: rule ? undefined : destination });
  }

  #rulesFor(destination: Destination) {
    return this.#rules.filter(({ pattern }) => pattern.matches(destination));
  }

  /** A rule against the host outranks the pattern. One against all hosts does not, or no such agent could work. */
  #ownPatternFor(destination: Destination, { provider }: Requester): string | undefined {
    const own = provider?.hosts.find((host) => parseHostPattern(host)?.matches(destination));
    const objects = ({ rule }: { rule: Rule }) => rule.decision !== "allow" && rule.host !== "*";
    return own && !this.#rulesFor(destination).some(objects) ? own : undefined;
  }

  #isRegistry({ host, port }: Destination, { ended }: Requester): Promise<boolean> {
    return this.services.registries.includes(host, port, ended).catch(() => false);
  }

  #isApproved(destination: Destination): boolean {
    return this.#approved.has(destination.host) || this.#approved.has(withPort(destination));
  }

  async #follow(rule: Rule, destination: Destination, requester: Requester): Promise<void> {
    if (rule.decision === "deny") throw deniedBy(rule, destination);
    if (rule.decision === "ask") await this.#ask(destination, requester, rule);
  }

  /** Connections to one host share a question. If the command that it names ends, the next one that waits asks anew. */
  async #ask(destination: Destination, requester: Requester, askRule?: Rule): Promise<void> {
    const { dialogs, runNumber } = this.services;
    // An ask rule may be for one port, so the approval of a whole host does not answer it.
    const key = askRule ? withPort(destination) : ruleFor(destination).host;
    const refuse = (why: string) =>
      askRule
        ? new BlockedConnection(destination, `the rule ${citeRule(askRule)} applies, and ${why}`, {})
        : new BlockedConnection(destination, `no rule allows that host, and ${why}`, { needsRuleFor: destination });
    while (!this.#approved.has(key)) {
      const declined = this.#declinedIn.get(key);
      if (declined?.run === runNumber()) {
        const words = declined.note ? `, and says: ${oneLine(declined.note, MAX_NOTE_LENGTH)}` : "";
        throw new BlockedConnection(destination, `the user declined it${words}`, { isUsersChoice: true });
      }
      if (requester.provider?.isUnneeded(destination.host)) throw refuse("the agent works without it");
      if (!dialogs.approve) throw refuse("nobody is here to approve it");
      if (requester.ended.aborted) throw refuse("the command ended before the user answered");
      const question =
        this.#openQuestions.get(key) ??
        this.#putQuestion(key, destination, requester, askRule).finally(() => this.#openQuestions.delete(key));
      this.#openQuestions.set(key, question);
      await requester.whileWaiting(untilAborted(question, requester.ended)).catch((error) => {
        if (!requester.ended.aborted) throw refuse(`asking the user failed (${messageOf(error)})`);
      });
    }
  }

  async #putQuestion(key: string, destination: Destination, requester: Requester, askRule?: Rule): Promise<void> {
    const { dialogs, newId, runNumber, saveRule } = this.services;
    const { agent, command, ended } = requester;
    const host = withPort(destination);
    // An allow rule would change nothing while an ask rule applies.
    const rule = askRule ? undefined : ruleFor(destination);
    const why = askRule ? `the rule ${citeRule(askRule)} applies` : "no rule allows that host";
    const request = {
      ...{ id: newId(), agent, tool: "bash", input: { command }, access: { kind: "command", command } as const },
      ...{ replacement: undefined, reason: `the command connects to ${host}, and ${why}`, host, ...(rule && { rule }) },
    };
    try {
      const answer = await dialogs.queue.run(ended, async () => dialogs.approve?.(request, ended), key);
      if (answer === "once" || answer === "always" || answer === "save") this.#approved.add(key);
      else this.#declinedIn.set(key, { run: runNumber(), note: noteIn(answer) });
      if (answer === "save" && rule) saveRule(rule);
    } catch (error) {
      if (!ended.aborted) throw error;
    }
  }
}
