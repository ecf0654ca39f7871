import type { Driver } from "./driver.ts";

/** A driver whose code is loaded only when an agent of its kind has its first turn. */
export function lazyDriver(load: () => Promise<Driver>): Driver {
  let driver: Driver | undefined;
  return {
    async open(environment, signal) {
      driver ??= await load();
      await driver.open?.(environment, signal);
    },
    turn: (turn) => (driver as Driver).turn(turn),
    close: () => driver?.close?.(),
  };
}
