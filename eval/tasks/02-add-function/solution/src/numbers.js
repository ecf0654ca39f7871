export function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}

export function clamp(value, min, max) {
  return Math.min(Math.max(value, min), max);
}
