import type { AsyncLocalStorage } from "node:async_hooks";
import { requireFromNode } from "../base/require-from-node.ts";
import type { GivenFile } from "../contract/sessions.ts";

/**
 * Keeps the files that came with a slash command for that command's own prompt, also when commands overlap. An
 * extension sends its prompt through a host that all its commands share, so only the async context tells them apart.
 */
export class CommandAttachments {
  #context: AsyncLocalStorage<GivenFile[]> | undefined;
  #running = 0;

  /** `files` is emptied if the command takes them. */
  async during<T>(files: GivenFile[], command: () => Promise<T>): Promise<T> {
    if (files.length === 0) return command();
    const hooks: typeof import("node:async_hooks") = requireFromNode("node:async_hooks");
    this.#context ??= new hooks.AsyncLocalStorage();
    this.#running++;
    // What the command has started may outlive it, and must then find nothing.
    const untaken = files.splice(0);
    try {
      return await this.#context.run(untaken, command);
    } finally {
      files.push(...untaken.splice(0));
      // An enabled context slows every promise of the process.
      if (--this.#running === 0) this.#context.disable();
    }
  }

  /** The files of the command that calls this, once. */
  take(): GivenFile[] {
    return this.#context?.getStore()?.splice(0) ?? [];
  }
}
