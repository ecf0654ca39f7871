/** Highest score first. Players with the same score are in order of name. */
export function rank(players) {
  return [...players].sort((a, b) => String(b.score).localeCompare(String(a.score)) || a.name.localeCompare(b.name));
}
