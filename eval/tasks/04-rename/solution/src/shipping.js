import { cartTotal } from "./cart.js";

export function calcShipping(items) {
  return cartTotal(items) >= 50 ? 0 : 5;
}
