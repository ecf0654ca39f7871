// A parameter in seconds, for which models that learned from other agents often send milliseconds.
import * as z from "zod";

const HOUR_S = 3600;

export class TimeLimit {
  constructor(
    private readonly name: string,
    /** In seconds. A value below `millisecondsFrom` is never taken as milliseconds. */
    private readonly bounds: { max: number; millisecondsFrom: number },
  ) {}

  get schema(): z.ZodNumber {
    const { max } = this.bounds;
    return z
      .number()
      .refine(
        (given) => this.read(given).seconds <= max,
        `It is in seconds, and at most ${max}. For two minutes, give "${this.name}": 120`,
      );
  }

  /** `note` is for the model, and empty unless the value could be in either unit. */
  read(given: number): { seconds: number; note: string } {
    if (this.#isMilliseconds(given)) {
      const seconds = given / 1000;
      return { seconds, note: `[${this.name} is in seconds. ${given} was taken as milliseconds: ${seconds}s.]` };
    }
    const isDoubtful = (given > 0 && given % 1000 === 0) || (given > HOUR_S && given % 60 !== 0);
    return {
      seconds: given,
      note: isDoubtful ? `[${this.name} ${given} was taken as seconds, not milliseconds.]` : "",
    };
  }

  /** A long time in seconds is given in whole hours, and one in milliseconds in whole or half seconds. */
  #isMilliseconds(given: number): boolean {
    const { max, millisecondsFrom } = this.bounds;
    const isHours = given <= max && given % HOUR_S === 0;
    return given >= millisecondsFrom && given % 500 === 0 && !isHours;
  }
}
