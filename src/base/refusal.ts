import { messageOf } from "./errors.ts";

const PREFIX = /^Refused: /;
const ADVICE_FOR_THE_MODEL = / Do not (work around a refusal|try it another way)[^.]*\.$/;

/** Something was not allowed, as opposed to having failed. */
export class RefusalError extends Error {}

/** An extension cannot import `RefusalError`, so a message that starts with "Refused: " counts too. */
export const isRefusal = (error: unknown): boolean => error instanceof RefusalError || PREFIX.test(messageOf(error));

/** The reason in a refusal's message, for showing to people: without the prefix and the advice to the model. */
export const refusalReason = (refusal: string): string => refusal.replace(PREFIX, "").replace(ADVICE_FOR_THE_MODEL, "");

export const NO_GIT_REMOTE =
  'A remote task needs the setting remote.gitRemote, which only the user can choose. Use the isolation "worktree".';
