import { type Deferred, deferred } from "../base/async.ts";
import { isErrorOfKind } from "../client/errors.ts";
import type { UserRequest } from "../client/requests.ts";
import type { SessionClient } from "../client/session-client.ts";
import type { OutsideState } from "../contract/outside-parent.ts";
import type { Sessions } from "./sessions.ts";

/** Follows some agents of one session, for one call of `wait`. */
export class Watch {
  /** The latest, once the session has answered. */
  state: (OutsideState & { requests: UserRequest[] }) | undefined;
  /** Set if the session's process ended meanwhile. */
  isLost = false;
  #change: Deferred<void> = deferred();

  constructor(
    readonly session: string,
    private readonly ids: string[],
  ) {}

  /**
   * Resolves once the agents have ended, or after `isOver` has aborted. It looks at least once. `onState` gets each state.
   */
  async run(sessions: Sessions, isOver: AbortSignal, onState: (requests: UserRequest[]) => void): Promise<void> {
    const wake = () => this.#change.resolve();
    isOver.addEventListener("abort", wake);
    const follow = async (client: SessionClient) => {
      await client.recoverAsParent();
      for (;;) {
        this.#change = deferred();
        this.state = await client.stateAsParent(this.ids);
        onState(this.state.requests);
        if (!this.state.isBusy || isOver.aborted) return;
        await this.#change.promise;
      }
    };
    await sessions.use(this.session, follow, wake).catch((error) => {
      if (!isErrorOfKind(error, "disconnected")) throw error;
      [this.state, this.isLost] = [undefined, true];
    });
  }
}
