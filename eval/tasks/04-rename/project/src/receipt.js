import * as cart from "./cart.js";
import { calcShipping } from "./shipping.js";

export function receipt(items) {
  return `Items: ${cart.calc(items)}, shipping: ${calcShipping(items)}`;
}
