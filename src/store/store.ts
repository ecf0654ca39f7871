import type { Secrets } from "../secrets/secrets.ts";
import { AgentTable } from "./agents.ts";
import { BranchTable } from "./branches.ts";
import { CheckpointTable } from "./checkpoints.ts";
import { ConversationTable } from "./conversations.ts";
import { Database, type FailureWatch, IN_MEMORY } from "./database.ts";
import { FolderTable } from "./folders.ts";
import { Inbox } from "./inbox.ts";
import { LandingTable } from "./landings.ts";
import { Ledger } from "./ledger.ts";
import { MIGRATIONS } from "./migrations.ts";
import { OutsideMail } from "./outside-mail.ts";
import { ProjectTable } from "./projects.ts";
import { Pruning } from "./pruning.ts";
import { ReadFileTable } from "./read-files.ts";
import { RecordTable } from "./records.ts";
import { Relocation } from "./relocation.ts";
import { Reservations } from "./reservations.ts";
import { Rewinds } from "./rewinds.ts";
import { RunningCommandTable } from "./running-commands.ts";
import { SessionTable } from "./sessions.ts";
import { SharedCommits } from "./shared-commits.ts";
import { WorktreeTable } from "./worktrees.ts";

/** Everything that Covey keeps in its SQLite database, with one member for each kind of data. */
export class Store {
  readonly sessions: SessionTable;
  readonly agents: AgentTable;
  readonly inbox: Inbox;
  readonly outside: OutsideMail;
  readonly conversations: ConversationTable;
  readonly rewinds: Rewinds;
  readonly ledger: Ledger;
  readonly reservations: Reservations;
  readonly folders: FolderTable;
  readonly worktrees: WorktreeTable;
  readonly branches: BranchTable;
  readonly landings: LandingTable;
  readonly checkpoints: CheckpointTable;
  readonly readFiles: ReadFileTable;
  readonly runningCommands: RunningCommandTable;
  readonly pruning: Pruning;
  readonly projects: ProjectTable;
  readonly relocation: Relocation;
  readonly #sharedCommits: SharedCommits;

  private constructor(private readonly db: Database) {
    this.#sharedCommits = new SharedCommits(db);
    this.sessions = new SessionTable(db);
    this.agents = new AgentTable(db);
    this.inbox = new Inbox(db);
    this.outside = new OutsideMail(db, this.inbox);
    this.conversations = new ConversationTable(db);
    this.rewinds = new Rewinds(db, this.conversations);
    this.ledger = new Ledger(db);
    this.reservations = new Reservations(db);
    this.folders = new FolderTable(db);
    this.worktrees = new WorktreeTable(db);
    this.branches = new BranchTable(db);
    this.landings = new LandingTable(db);
    this.checkpoints = new CheckpointTable(db);
    this.readFiles = new ReadFileTable(db);
    this.runningCommands = new RunningCommandTable(db);
    this.pruning = new Pruning(db);
    this.projects = new ProjectTable(db);
    this.relocation = new Relocation(db);
  }

  static async open(path: string, secrets: Secrets): Promise<Store> {
    const db = await Database.open(path, MIGRATIONS, secrets);
    // The salt is made with the database, so that a secret has the same placeholder in every session.
    secrets.salt = db.get<{ salt: string }>("SELECT salt FROM placeholder_salt")?.salt ?? secrets.salt;
    return new Store(db);
  }

  /** A store that leaves nothing behind. Placeholders keep the salt that `secrets` has. */
  static async inMemory(secrets: Secrets): Promise<Store> {
    return new Store(await Database.open(IN_MEMORY, MIGRATIONS, secrets));
  }

  watchForFailure(): FailureWatch {
    return this.db.watch();
  }

  recordsOf(extension: string): RecordTable {
    return new RecordTable(this.db, extension);
  }

  trust(projectRoot: string): void {
    this.db.run("INSERT OR IGNORE INTO trusted_projects (root) VALUES (?)", projectRoot);
  }

  distrust(projectRoot: string): void {
    this.db.run("DELETE FROM trusted_projects WHERE root = ?", projectRoot);
  }

  trusts(projectRoot: string): boolean {
    return this.db.get("SELECT 1 FROM trusted_projects WHERE root = ?", projectRoot) !== undefined;
  }

  transaction<T>(work: () => T): T {
    return this.db.transaction(work);
  }

  /** Like `transaction`, but cheaper when many agents work. `work` runs a moment later, and in the order of the calls. */
  sharedTransaction<T>(work: () => T): Promise<T> {
    return this.#sharedCommits.add(work);
  }

  durableTransaction<T>(work: () => T): T {
    return this.db.durableTransaction(work);
  }

  /** Reads the whole database, and returns a line for the user. Throws if the database is damaged or not writable. */
  check(): string {
    return this.db.check();
  }

  close(): void {
    this.db.close();
  }
}
