const VALUES = { M: 1000, CM: 900, D: 500, CD: 400, C: 100, XC: 90, L: 50, XL: 40, X: 10, IX: 9, V: 5, IV: 4, I: 1 };

export function toRoman(number) {
  if (!(number >= 1 && number <= 3999)) throw new RangeError(`${number} is not between 1 and 3999.`);
  let text = "";
  let rest = number;
  for (const [numeral, value] of Object.entries(VALUES)) {
    text += numeral.repeat(Math.floor(rest / value));
    rest %= value;
  }
  return text;
}

export function fromRoman(text) {
  return text.match(/C[MD]|X[CL]|I[XV]|./g).reduce((total, numeral) => total + VALUES[numeral], 0);
}
