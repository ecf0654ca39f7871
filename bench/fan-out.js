import { expect } from "vitest";
import { FILES, measure, newPlace } from "./measure.js";
import { briefOf, startModel } from "./model.js";

export const AT_ONCE = 128;
export const CALL_MS = 200;

/** By default each child reads two files and answers. A measurement counts only if the main agent gets every report. */
export async function fanOut(agent, children, { steps, env, background, place = newPlace() } = {}) {
  const model = await startModel({
    opening: children > 0 ? agent.delegate(Array.from({ length: children }, (_, child) => briefOf(child))) : [],
    steps: steps ?? Object.keys(FILES).map((name) => agent.read(place.path(name))),
    childDelayMs: CALL_MS,
  });
  const figures = await measure(agent, place, model, { atOnce: AT_ONCE, env, background });
  expect([model.answered.size, model.heard.size], agent.name).toEqual([children, children]);
  return { ...figures, childBytes: model.firstOfChild?.bytes };
}
