import { join } from "node:path";
import { describePlacement, describeTaskCheckout } from "../agent/worktree-messages.ts";
import { untilAborted } from "../base/async.ts";
import { RefusalError } from "../base/refusal.ts";
import type { IrreversibleRecorder } from "../checkpoints/irreversible/irreversible-recorder.ts";
import type { Author, ChangeWatch, CheckpointRecorder } from "../checkpoints/record/recorder.ts";
import type { Effort, PermissionMode } from "../contract/enums.ts";
import type { Server } from "../contract/tool-sources.ts";
import type { Judge } from "../policy/judge.ts";
import { type Call, commandCall, type Decision, type Permit, type Policy } from "../policy/policy.ts";
import type { Access, Actor, Fence } from "../policy/verdict.ts";
import type { OnOutput, RunningCommand } from "../process/command.ts";
import { WithheldNotes } from "../process/withheld-note.ts";
import type { Rule } from "../settings/rule.ts";
import { stricterMode } from "../settings/schema.ts";
import { isIsolated } from "../store/agents.ts";
import type { FolderRecord } from "../store/folders.ts";
import { sessionFolder } from "../store/session-folder.ts";
import type { Store } from "../store/store.ts";
import type { Job } from "../tools/shell/shell-job.ts";
import type { SharedToolServices, ToolContext } from "../tools/tool-context.ts";
import type { LiveAgent } from "../tree/lifecycle.ts";
import { Halt } from "../tree/node.ts";
import type { SessionBranch } from "../workspace/branch/session-branch.ts";
import type { WorktreeFolder } from "../workspace/pool/folder.ts";
import type { Worktree } from "../workspace/worktree/worktree.ts";
import type { AgentProgram, RunningProgram } from "./agent-program.ts";
import type { CommandAuthority, CommandExecutor, ConfinedCommand } from "./exec.ts";
import type { ManualWorktrees } from "./manual-worktrees.ts";
import { MergeNotices } from "./merge-notices.ts";
import type { AgentSandbox } from "./sandbox/agent-sandbox.ts";
import type { CommandGuards } from "./sandbox/command-guards.ts";
import type { CommandOwner } from "./sandbox/confinement-for.ts";
import { fenceOf } from "./sandbox/fence-of.ts";

export interface EnvironmentServices {
  store: Store;
  policy: Policy;
  executor: CommandExecutor;
  guards: CommandGuards;
  manualWorktrees: ManualWorktrees;
  checkpoints: CheckpointRecorder;
  irreversible: IrreversibleRecorder;
  branch?: SessionBranch | null;
  /** On a worker, the top folder of the copy of the project that a task works in. */
  taskCheckout?: string;
  tools: SharedToolServices;
  session: {
    mode(): PermissionMode;
    /** Frees the agent's concurrency slot until `awaited` settles. */
    whileWaiting<T>(agent: string, awaited: Promise<T>): Promise<T>;
    warn(text: string): void;
    newId(): string;
  };
}

/** What a Markdown command changes for the main agent, until the end of the turn that its prompt starts. */
export interface PromptOverrides {
  rules: readonly Rule[];
  model?: string;
  effort?: Effort;
  /** What is left when a turn ends that did not read the command's prompt. */
  forNextTurn?(): PromptOverrides | undefined;
}

/** How one agent reaches the machine: its directory, its authority, and `exec` for its commands. */
export class AgentEnvironment implements CommandAuthority {
  readonly cwd: string;
  /** The worktree that holds `cwd`: `worktree`, or else that of the session's branch. */
  readonly place: { folder: WorktreeFolder; ready: Promise<string | null> } | null;
  /** Set if the agent works in a task's checkout on a worker, and not in a worktree of that. */
  readonly taskCheckout: string | undefined;
  readonly withheldNotes: WithheldNotes;
  readonly sandbox: AgentSandbox;
  readonly mergeNotices: MergeNotices;
  overrides: PromptOverrides | undefined;
  readonly #fence: Fence | undefined;
  readonly #programs = new Set<Server>();
  #hasWarnedOfCopyFailure = false;

  constructor(
    private readonly agent: Pick<LiveAgent, "record">,
    /** The agent's own worktree, or an ancestor's that it shares. `null` if the agent works in the user's checkout. */
    readonly worktree: Worktree | null,
    /** The agent's background commands. */
    readonly jobs: Job[],
    private readonly services: EnvironmentServices,
  ) {
    this.cwd = worktree?.cwd ?? agent.record.spec.cwd;
    this.taskCheckout = worktree ? undefined : services.taskCheckout;
    this.withheldNotes = new WithheldNotes(services.tools.processes);
    this.sandbox = services.guards.newSandbox();
    const reader = { cwd: this.cwd, userHome: services.tools.userHome, worktree: worktree?.id };
    this.mergeNotices = new MergeNotices(services.store, agent.record, reader);
    const place = worktree ?? services.branch ?? null;
    this.place = place;
    if (!place) return;
    this.#fence = {
      ...fenceOf(place.folder.record, place.record.checkout.root, services.store),
      isSessionBranch: !worktree,
    };
  }

  /** The agent as the policy sees it at this moment. The user can change the mode at any time. */
  get actor(): Actor {
    const { id, spec } = this.agent.record;
    const { mode, readOnly, folders = [], files, denyRules } = spec.authority;
    return {
      id,
      title: spec.title,
      cwd: this.cwd,
      mode: stricterMode(mode, this.services.session.mode()),
      readOnly,
      ownFolders: [
        ...this.#writableWorktrees.map(({ root }) => root),
        ...(this.taskCheckout ? [this.taskCheckout] : []),
        ...folders,
        ...this.sandbox.tempFolders,
      ],
      fence: this.#fence,
      scope: files && { files, freeFolders: [...folders, ...this.sandbox.tempFolders] },
      // Only a child has the first, and only the main agent the second.
      ownRules: denyRules ?? this.overrides?.rules,
    };
  }

  get judge(): Judge {
    return this.services.policy.judge(this.actor);
  }

  /** The worktree that the agent made with `enter_worktree`, if any. */
  get enteredWorktree(): Worktree | undefined {
    return this.services.manualWorktrees.heldBy(this.agent.record.id);
  }

  /** Text for the model that says where the agent works. */
  get description(): string {
    if (this.taskCheckout) return describeTaskCheckout(this.cwd);
    return describePlacement({
      cwd: this.cwd,
      checkout: this.#fence?.checkout,
      isOwn: isIsolated(this.agent.record),
      branch: this.worktree ? undefined : this.services.branch?.record.name,
      setupFailure: (this.worktree?.record ?? this.services.branch)?.setupFailure ?? null,
    });
  }

  /** Asks the policy, and through it perhaps the user. With `reasonsToAsk`, the user is asked in any case. */
  async authorize(call: Call, signal: AbortSignal, reasonsToAsk: readonly string[] = []): Promise<Decision> {
    const { policy, guards, session } = this.services;
    const { actor } = this;
    const checkpoints = () => this.services.store.checkpoints.inSession(this.agent.record.session);
    const command = call.access?.kind === "command" ? call.access.command : undefined;
    const refusal = command && (await guards.refusalOf(command, actor.cwd));
    if (refusal) return { refusal };
    const facts = command !== undefined && (await guards.describeFor(actor, command, checkpoints));
    const whileWaiting = <T>(answer: Promise<T>) => session.whileWaiting(actor.id, answer);
    const inTemp = call.access && "path" in call.access && this.sandbox.realPathOf(call.access.path);
    const asker = { actor: { ...actor, ...facts }, signal, whileWaiting };
    // The user of another machine cannot vouch for a command on a worker.
    const judged = this.services.taskCheckout ? { ...call, staysConfined: true } : call;
    const decision = await policy.decide(
      asker,
      inTemp ? { ...judged, access: { ...call.access, path: inTemp } as Access } : judged,
      reasonsToAsk,
    );
    if ("refusal" in decision) return decision;
    const permit = this.services.taskCheckout ? { ...decision, withholdsSecrets: true } : decision;
    return asker.actor.isSandboxed ? { ...permit, sandboxedIn: actor.mode } : permit;
  }

  /** Starts a shell command in the agent's directory. Without a `permit` from `authorize`, the policy judges it first. */
  exec(
    command: string,
    options: { signal: AbortSignal; permit?: Permit; onOutput: OnOutput },
  ): Promise<RunningCommand> {
    const { signal, permit, onOutput } = options;
    this.mergeNotices.noteCommand(command);
    const watchChanges = () => this.#watchOrAsk(command, signal);
    const place = { cwd: this.cwd, env: this.place?.folder.env, signal, watchChanges };
    return this.services.checkpoints.inTurn(this.#author, command, signal, () =>
      this.services.executor.exec(command, { ...place, onOutput, origin: { kind: "agent", agent: this, permit } }),
    );
  }

  /** Starts a command that the user has typed, in the agent's directory. Its changes are the user's, so no undo takes them. */
  execForUser(command: string, options: { signal: AbortSignal; onOutput: OnOutput }): Promise<RunningCommand> {
    const origin = { kind: "user", agent: this } as const;
    return this.services.executor.exec(command, { ...options, cwd: this.cwd, env: this.place?.folder.env, origin });
  }

  /** Starts another program's agent in this agent's directory. Stopping it ends every process that it has started. */
  async startProgram(program: AgentProgram, signal: AbortSignal): Promise<RunningProgram> {
    signal.throwIfAborted();
    const { guards, tools, checkpoints } = this.services;
    const { id, session } = this.agent.record;
    const loading = import("./programs/start.ts");
    const [{ startAgentProgram }] = await untilAborted(Promise.all([loading, this.place?.ready]), signal);
    // What the agent reads in the project's env files must not reach the store.
    tools.secretFiles.watchCommand(this.cwd, "");
    const server = await startAgentProgram(program, {
      ...{ owner: this.#owner, guards, processes: tools.processes, secrets: tools.secrets, signal },
      env: this.place?.folder.env,
      stateFolder: join(sessionFolder(guards.services.home, session), "programs", id),
      watchChanges: (command) => checkpoints.watchCommand(this.#author, command),
      authorize: (command, reasonsToAsk) => this.authorizeCommand(command, signal, reasonsToAsk),
    });
    this.#programs.add(server);
    void server.ended.then(() => this.#programs.delete(server));
    return server;
  }

  async stopPrograms(): Promise<void> {
    await Promise.all([...this.#programs].map((server) => server.stop()));
  }

  /** Prepares the checkpoint of a command whose changes count as this agent's. */
  async watchCommand(command: string, alsoWrites?: readonly string[]): Promise<ChangeWatch | null> {
    const { checkpoints, irreversible } = this.services;
    const files = await checkpoints.watchCommand(this.#author, command, alsoWrites);
    return irreversible.watchCommand(this.#author, command, files);
  }

  /** The tool context, without the fields that only the driver can supply. */
  toolContext(signal: AbortSignal): Omit<ToolContext, "outputLimit" | "seen" | "hasTool"> {
    const { judge, worktree, place } = this;
    const { checkpoints, irreversible } = this.services;
    return {
      ...this.services.tools,
      agent: this.agent.record.id,
      cwd: this.cwd,
      worktree: worktree?.id,
      env: place?.folder.env,
      signal,
      jobs: this.jobs,
      ready: async () => place?.ready,
      untilCommandsCanRun: () => this.#untilCommandsCanRun(),
      realPathOf: (path) => this.sandbox.realPathOf(path) ?? path,
      exec: (command, options) => this.exec(command, { ...options, signal }),
      recordWrite: (change, save) => {
        const write = () => save(checkpoints.inPlaceWrites.begin);
        this.services.guards.protection.noteWrite(change.file, change.text);
        return irreversible.covers(this.#author, change.file)
          ? irreversible.recordWrite(this.#author, change.file, write)
          : checkpoints.recordWrite(this.#author, change, write);
      },
      recordCall: (tool, run) => irreversible.recordCall(this.#author, tool, run),
      recordTool: (tool, run) => checkpoints.recordTool(this.#author, tool, run),
      isSuspended: () => signal.reason instanceof Halt && signal.reason.how.interruptedAs !== undefined,
      mayRead: (path, searched) => judge.mayRead(path, searched),
    };
  }

  async authorizeCommand(command: string, signal: AbortSignal, reasonsToAsk?: readonly string[]): Promise<Permit> {
    const call = commandCall(this.services.session.newId(), command);
    const decision = await this.authorize(call, signal, reasonsToAsk);
    if ("refusal" in decision) throw new RefusalError(decision.refusal);
    return decision;
  }

  async confine(command: string, { leavesSandbox, approvedRules, sandboxedIn }: Permit): Promise<ConfinedCommand> {
    const { guards, policy } = this.services;
    await this.#untilCommandsCanRun();
    const owner = { ...this.#owner, ...(approvedRules && { judge: policy.judge(this.actor, approvedRules) }) };
    const confined = await guards.confine(command, owner, leavesSandbox ? null : this.sandbox, sandboxedIn);
    const script = await guards.scriptFor(command, this.cwd);
    return {
      ...confined,
      argv: [...confined.argv, "bash", "-c", this.place?.folder.remapVirtualEnvPaths(script) ?? script],
    };
  }

  credentialFiles(): string[] {
    return this.judge.credentialFiles();
  }

  /** A command for whose undo there is no room runs only if the user agrees. It may be the one that frees space. */
  async #watchOrAsk(command: string, signal: AbortSignal): Promise<ChangeWatch | null> {
    const watch = await this.watchCommand(command);
    if (!watch?.shortage) return watch;
    // The command is confined by now, and this answer does not change that.
    const call = { ...commandCall(this.services.session.newId(), command), staysConfined: true };
    const decision = await this.authorize(call, signal, [watch.shortage]);
    if ("refusal" in decision) throw new RefusalError(decision.refusal);
    // The user may have saved files or made room meanwhile.
    return this.watchCommand(command);
  }

  /** Waits until the worktree has its dependency folders. Rejects if a sandbox is required and does not work. */
  async #untilCommandsCanRun(): Promise<void> {
    const { guards, session } = this.services;
    const copyFailure = await this.place?.ready;
    await guards.requireSandboxFor(this.#owner);
    if (copyFailure && !this.#hasWarnedOfCopyFailure) session.warn(`"${this.agent.record.spec.title}": ${copyFailure}`);
    this.#hasWarnedOfCopyFailure = true;
  }

  get #owner(): CommandOwner {
    return { actor: this.actor, judge: this.judge, worktrees: this.#writableWorktrees };
  }

  get #author(): Author {
    const { cwd, worktree, agent } = this;
    const place = worktree && { id: worktree.id, root: worktree.folder.root, isOwn: isIsolated(agent.record) };
    return { agent: agent.record.id, cwd, worktree: place };
  }

  get #writableWorktrees(): FolderRecord[] {
    return [this.place, this.enteredWorktree].flatMap((worktree) => worktree?.folder.record ?? []);
  }
}
