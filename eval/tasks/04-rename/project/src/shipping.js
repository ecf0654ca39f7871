import { calc } from "./cart.js";

export function calcShipping(items) {
  return calc(items) >= 50 ? 0 : 5;
}
