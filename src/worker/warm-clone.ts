import type { Runtime } from "../runtime/runtime.ts";
import type { ParcelRef } from "../workspace/parcel/parcel.ts";

export interface TaskCheckout {
  /** An ordinary repository of its own, with the parcel's files committed at HEAD. */
  root: string;
  note: unknown;
  sendBack(note: object, attempt: number, signal: AbortSignal): Promise<ParcelRef>;
  release(): Promise<void>;
}

export declare class WarmClone {
  static open(url: string, runtime: Runtime): Promise<WarmClone>;
  /** The URL as a task names it. */
  readonly repository: string;
  checkOut(parcel: ParcelRef, signal: AbortSignal): Promise<TaskCheckout>;
}
