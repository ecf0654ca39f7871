/** Returns the rows, each as a list of fields. A line break at the end of the text does not start another row. */
export function parseCsv(text) {
  const lines = text.split("\n");
  if (lines.at(-1) === "") lines.pop();
  return lines.map((line) => line.split(","));
}
