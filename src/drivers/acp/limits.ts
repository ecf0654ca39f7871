/** How long an external agent may take, in milliseconds. A test shortens these. */
export const TIME_LIMITS = {
  /** To answer `initialize`. */
  start: 30_000,
  /** To send its first message, once it has printed something else. */
  banner: 10_000,
  /** To open a session, or to set its mode. */
  open: 120_000,
  /** To send anything during a prompt. */
  silence: 600_000,
  /** As `silence`, while a tool call of its own is running. */
  toolCall: 3_600_000,
  /** To end its turn after `session/cancel`. */
  cancel: 2000,
};

export type TimeLimits = typeof TIME_LIMITS;

export const MAX_BANNER_LINES = 50;
export const MAX_LINE_BYTES = 32_000_000;
/** The most text in one of its replies. */
export const MAX_REPLY_CHARS = 10_000_000;
