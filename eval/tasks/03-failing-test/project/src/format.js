export function formatLine(place, { name, score }) {
  return `${place}. ${name} (${score})`;
}
