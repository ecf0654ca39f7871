export function tokenize(text) {
  return (text.match(/\d+(\.\d+)?|\S/g) ?? []).map((piece) => {
    if (/^\d/.test(piece)) return { type: "number", value: Number(piece) };
    if ("+-*/()".includes(piece)) return { type: piece };
    throw new Error(`Unexpected character: ${piece}`);
  });
}
