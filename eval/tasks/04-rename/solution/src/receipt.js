import * as cart from "./cart.js";
import { calcShipping } from "./shipping.js";

export function receipt(items) {
  return `Items: ${cart.cartTotal(items)}, shipping: ${calcShipping(items)}`;
}
