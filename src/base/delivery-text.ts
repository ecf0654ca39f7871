const HOW_TO_RESUME = 'It gets it when a task names it in "resume".';

/** What the sender of a message is told, by what became of it. */
export const DELIVERY_TEXT = {
  queued: "It gets it before its next request; that is not the work done.",
  delayed: `It is delayed, as that agent has had its share of messages for this run. ${HOW_TO_RESUME}`,
  ended: `That agent is not running. ${HOW_TO_RESUME}`,
};
