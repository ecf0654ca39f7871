import type { Host } from "../../api/index.ts";

/** A letter, or without `to` something that happened. */
export interface Happening {
  at: number;
  who: string;
  to: string | null;
  text: string;
}

/** All that a crew's members said and did, oldest first. */
export class History {
  #known: Happening[] = [];

  constructor(
    private readonly records: Host["records"],
    private readonly crew: string,
  ) {}

  get #length(): number {
    return this.records.get<number>(`${this.crew}/history-length`) ?? 0;
  }

  add(who: string, text: string, to: string | null = null): void {
    const { records, crew } = this;
    records.transaction(() => {
      const place = this.#length;
      records.set(`${crew}/history/${place}`, { at: Date.now(), who, to, text } satisfies Happening);
      records.set(`${crew}/history-length`, place + 1);
    });
  }

  /** A view asks at every frame. */
  all(): readonly Happening[] {
    if (this.#known.length !== this.#length) this.#known = this.records.list(`${this.crew}/history/`);
    return this.#known;
  }

  describe(): string {
    return describeHistory(this.all()) || "Nothing has happened yet.";
  }
}

export const timeOf = ({ at }: Happening): string => new Date(at).toTimeString().slice(0, 8);

export const partiesOf = ({ who, to }: Happening): string => (to === null ? who : `${who} → ${to}:`);

export const describeHistory = (happenings: readonly Happening[]): string =>
  happenings.map((one) => `${timeOf(one)}  ${partiesOf(one)} ${one.text.replaceAll("\n", "\n    ")}`).join("\n");
