export function tokenize(text) {
  return (text.match(/\d+(\.\d+)?|[a-z]+|\S/gi) ?? []).map((piece) => {
    if (/^\d/.test(piece)) return { type: "number", value: Number(piece) };
    if (/^[a-z]/i.test(piece)) return { type: "variable", name: piece };
    if ("+-*/^()".includes(piece)) return { type: piece };
    throw new Error(`Unexpected character: ${piece}`);
  });
}
