import type { AgentRow } from "../contract/session-state.ts";
import { agentBadge } from "./badge.ts";
import { TextField } from "./dialogs/text-field.ts";
import { formatFigures } from "./panels/agent-line.ts";
import type { FullScreenView, RenderContext } from "./render-context.ts";
import type { Roster } from "./roster.ts";
import { alignLeftRight, fit, safeLine } from "./text.ts";
import type { Transcript } from "./transcript/transcript.ts";

export interface ViewerHost {
  /** The title of the dialog that is waiting for the user, if any. */
  pendingDialog(): string | undefined;
  openTranscript(agent: string): Transcript;
  /** `stop` and `message` resolve with a sentence on what was done, or on why it failed. */
  stop(agent: string): Promise<string>;
  message(agent: string, text: string): Promise<string>;
  print(number: number): void;
  close(): void;
}

export const pendingDialogNotice = ({ theme, keys }: RenderContext, dialog: string | undefined): string =>
  dialog
    ? theme.paint("warning", `! Waiting for you (${keys.hint("view.close", "shows it")}): ${safeLine(dialog)}`)
    : "";

/** Shows one child agent's live conversation in place of the main conversation. */
export class AgentViewer implements FullScreenView {
  readonly needsTab = true;
  transcript: Transcript;
  #isConfirmingStop = false;
  #messageField: TextField | null = null;
  #outcome = "";

  constructor(
    private readonly renderContext: RenderContext,
    private readonly roster: Roster,
    private readonly host: ViewerHost,
    public id: string,
  ) {
    this.transcript = host.openTranscript(id);
  }

  handleKey(data: string): boolean {
    const { keys } = this.renderContext;
    if (this.#messageField) return this.#messageField.handleKey(data);
    this.#outcome = "";
    if (this.#isConfirmingStop) {
      this.#isConfirmingStop = false;
      if (keys.is(data, "viewer.confirm")) this.#showOutcome(this.host.stop(this.id));
      return true;
    }
    keys.dispatch(data, {
      "view.close": () => this.host.close(),
      "viewer.previous": () => this.#step(-1),
      "viewer.next": () => this.#step(1),
      "viewer.print": () => this.host.print(this.#number),
      "viewer.stop": () => this.#askToStop(),
      "viewer.message": () => this.#askForMessage(),
      "list.up": () => this.scroll(-1),
      "list.down": () => this.scroll(1),
    });
    // The viewer's keys are letters, so a mistyped letter must not end up in the composer.
    return true;
  }

  get isCapturingInput(): boolean {
    return this.#isConfirmingStop || this.#messageField !== null;
  }

  get height(): number {
    return this.transcript.height;
  }

  scroll(lines: number): void {
    this.transcript.scroll(lines);
  }

  hints(): string[] {
    const { keys } = this.renderContext;
    if (this.#isConfirmingStop) return [keys.hint("viewer.confirm", "stop it"), "any other key backs out"];
    return (
      this.#messageField?.hints() ?? [
        keys.hint("view.close", "close"),
        `${keys.label("viewer.previous")}${keys.label("viewer.next")} agent`,
        keys.hint("viewer.message", "message"),
        keys.hint("viewer.stop", "stop"),
        keys.hint("viewer.print", "print"),
      ]
    );
  }

  render(width: number, height: number, isFocused: boolean): string[] {
    const { renderContext, roster } = this;
    const { theme } = renderContext;
    const agent = this.#agent;
    const position = theme.paint("muted", `${this.#number}/${roster.children.length}`);
    const roleAndModel = theme.paint("dim", safeLine(`${agent.role} · ${roster.figuresOf(agent.id).model}`));
    const title = `${position} ${agentBadge(renderContext, agent)} ${theme.bold(safeLine(agent.title))}  ${roleAndModel}`;
    const heading = [
      alignLeftRight(title, formatFigures(renderContext, roster, agent), width),
      theme.paint("dim", "─".repeat(width)),
    ];
    const footer = this.#footer(width, isFocused);
    return [
      ...heading,
      ...this.transcript.render(width, Math.max(0, height - heading.length - footer.length)),
      ...footer,
    ];
  }

  #footer(width: number, isFocused: boolean): string[] {
    const { renderContext, roster } = this;
    const { theme } = renderContext;
    const agent = this.#agent;
    const [pending, unread] = [this.host.pendingDialog(), this.transcript.feed.unread.at(-1)];
    const lines = [
      theme.paint(
        "muted",
        safeLine(this.#outcome || (agent.isLive ? roster.activityOf(agent.id).notice : agent.note) || ""),
      ),
      unread && theme.paint("dim", `Not read yet: ${safeLine(unread)}`),
      pendingDialogNotice(renderContext, pending),
      this.#isConfirmingStop && theme.paint("warning", `Stop "${safeLine(agent.title)}" and all below it?`),
      this.#messageField?.render(width, isFocused),
    ];
    return lines.flatMap((line) => (line ? fit(line, width) : []));
  }

  get #agent(): AgentRow {
    return this.roster.child(this.id) ?? this.roster.main;
  }

  get #number(): number {
    return this.roster.children.findIndex(({ id }) => id === this.id) + 1;
  }

  #step(by: number): void {
    const { children } = this.roster;
    this.id = children.at((this.#number - 1 + by) % children.length)?.id ?? this.id;
    this.transcript = this.host.openTranscript(this.id);
  }

  #askToStop(): void {
    // An agent that a crash interrupted is not live, but can still be stopped for good.
    if (this.#agent.hasEnded) this.#outcome = "It has already ended.";
    else this.#isConfirmingStop = true;
  }

  #askForMessage(): void {
    if (!this.#agent.isLive) {
      this.#outcome = "It is not running. Ask the main agent to resume it.";
      return;
    }
    this.#messageField = new TextField(this.renderContext, { label: "Message" }, (text) => {
      this.#messageField = null;
      if (text !== null) this.#showOutcome(this.host.message(this.id, text));
    });
  }

  #showOutcome(action: Promise<string>): void {
    void action.then((outcome) => {
      this.#outcome = outcome;
      this.renderContext.redraw();
    });
  }
}
