const SECONDS = { d: 86_400, h: 3600, m: 60, s: 1 };

export function parseDuration(text) {
  if (!/^\d+[dhms]( *\d+[dhms])*$/.test(text)) throw new Error(`"${text}" is not a duration such as "1h30m".`);
  return [...text.matchAll(/(\d+)([dhms])/g)].reduce((total, [, count, unit]) => total + count * SECONDS[unit], 0);
}
