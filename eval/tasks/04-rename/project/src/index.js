export { calc } from "./cart.js";
export { receipt } from "./receipt.js";
export { calcShipping } from "./shipping.js";
