import * as z from "zod";
import type { Host, Scene } from "../../api/index.ts";
import { parseJson } from "../../base/json.ts";
import { oneLine } from "../../base/text.ts";

const DEFAULT_TIMEOUT_SECONDS = 60;
const BLOCKS = 2;
/** For these, plain output is context for the model. */
const TELLS_MODEL = ["SessionStart", "UserPromptSubmit"];

const text = z.string().optional().catch(undefined);
const word = z.string().toLowerCase().optional().catch(undefined);
const output = z.object({
  continue: z.unknown().optional(),
  stopReason: text,
  decision: word,
  reason: text,
  systemMessage: text,
  hookSpecificOutput: z
    .object({
      permissionDecision: word,
      permissionDecisionReason: text,
      additionalContext: text,
      updatedInput: z.unknown().optional(),
    })
    .optional(),
});

interface Answer {
  block?: string;
  askUser?: string;
  context?: string;
}

type Hook = { command: string; timeout?: number };

export class Hooks {
  constructor(private readonly host: Host) {}

  has(event: string): boolean {
    return this.#entriesFor(event).length > 0;
  }

  /** Side by side, those whose matcher fits one of the names. An event without names ignores matchers. */
  async run(event: string, scene: Scene, details: object, names?: string[]): Promise<Answer> {
    const fits = (matcher = "") =>
      !names || ["", "*"].includes(matcher) || names.some((name) => new RegExp(`^(?:${matcher})$`, "i").test(name));
    const hooks = this.#entriesFor(event).flatMap(({ matcher, hooks }) => (fits(matcher) ? hooks : []));
    const distinct = new Map(hooks.map((hook) => [hook.command, hook])).values();
    const common = {
      hook_event_name: event,
      session_id: this.host.session,
      cwd: scene.cwd,
      permission_mode: scene.mode,
    };
    const input = `${JSON.stringify({ ...common, ...details })}\n`;
    const answers = await Promise.all([...distinct].map((hook) => this.#runOne(event, hook, scene, input)));
    const all = (name: keyof Answer) => answers.flatMap((answer) => answer[name] || []).join("\n") || undefined;
    return { block: all("block"), askUser: all("askUser"), context: all("context") };
  }

  #entriesFor(event: string) {
    return this.host.settings.hooks[event] ?? [];
  }

  async #runOne(
    event: string,
    { command, timeout = DEFAULT_TIMEOUT_SECONDS }: Hook,
    scene: Scene,
    input: string,
  ): Promise<Answer> {
    const { project, warn } = this.host;
    const env = { COVEY_PROJECT_DIR: project.root, CLAUDE_PROJECT_DIR: project.root };
    const { code, stdout, stderr } = await scene.run(command, { input, env, timeoutMs: timeout * 1000 });
    const name = `the ${event} hook \`${oneLine(command, 60)}\``;
    if (code === BLOCKS) return { block: stderr.trim() || `${name} gave no reason.` };
    if (code === 0) return this.#read(event, stdout.trim(), name);
    warn(
      `Ignored ${name}, which ${code === null ? `did not end within ${timeout} s` : `exited with ${code}`}. ${oneLine(stderr, 300)}`.trim(),
    );
    return {};
  }

  #read(event: string, stdout: string, name: string): Answer {
    const json = output.safeParse(parseJson(stdout)).data;
    if (!json && stdout.startsWith("{") && !TELLS_MODEL.includes(event))
      this.host.warn(`Ignored the output of ${name}, which is not valid JSON: ${oneLine(stdout, 100)}`);
    if (!json) return { context: TELLS_MODEL.includes(event) ? stdout : undefined };
    const { permissionDecision, permissionDecisionReason, additionalContext, updatedInput } =
      json.hookSpecificOutput ?? {};
    if (json.systemMessage) this.host.warn(json.systemMessage);
    // The hook judged the call as it rewrote it, not as it would run.
    if (updatedInput) return { block: `${name} wants to rewrite the call, which Covey does not support.` };
    const halts = json.continue === false;
    const blocks =
      event.endsWith("Stop") || event === "TeammateIdle"
        ? json.decision === "block" && !halts
        : json.decision === "block" || permissionDecision === "deny" || halts;
    const reason = permissionDecisionReason || json.reason || json.stopReason || `${name} says so`;
    return {
      block: blocks ? reason : undefined,
      askUser: permissionDecision === "ask" ? reason : undefined,
      context: additionalContext,
    };
  }
}
