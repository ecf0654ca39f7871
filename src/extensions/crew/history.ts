import type { Host } from "../../api/index.ts";

/** A message or, if `to` is `null`, an event such as a claimed task. Stored, so the field names must not change. */
export interface HistoryEntry {
  at: number;
  who: string;
  to: string | null;
  text: string;
}

/** All that a crew's members said and did, oldest first. */
export class History {
  readonly #cache: HistoryEntry[] = [];

  constructor(
    private readonly records: Host["records"],
    private readonly crewId: string,
  ) {}

  get #length(): number {
    return this.records.get<number>(`${this.crewId}/history-length`) ?? 0;
  }

  add(who: string, text: string, to: string | null = null): void {
    const { records, crewId } = this;
    records.transaction(() => {
      const index = this.#length;
      records.set(`${crewId}/history/${index}`, { at: Date.now(), who, to, text } satisfies HistoryEntry);
      records.set(`${crewId}/history-length`, index + 1);
    });
  }

  /** Cached, because a view calls this on every frame. */
  all(): readonly HistoryEntry[] {
    const length = this.#length;
    for (let index = this.#cache.length; index < length; index++)
      this.#cache.push(this.records.get(`${this.crewId}/history/${index}`) as HistoryEntry);
    return this.#cache;
  }

  describe(): string {
    return describeHistory(this.all()) || "Nothing has happened yet.";
  }
}

export const timeOf = ({ at }: HistoryEntry): string => new Date(at).toTimeString().slice(0, 8);

export const partiesOf = ({ who, to }: HistoryEntry): string => (to === null ? who : `${who} → ${to}:`);

export const describeHistory = (entries: readonly HistoryEntry[]): string =>
  entries.map((entry) => `${timeOf(entry)}  ${partiesOf(entry)} ${entry.text.replaceAll("\n", "\n    ")}`).join("\n");
