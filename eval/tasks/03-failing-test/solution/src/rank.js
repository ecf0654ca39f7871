/** Highest score first. Players with the same score are in order of name. */
export function rank(players) {
  return [...players].sort((a, b) => b.score - a.score || a.name.localeCompare(b.name));
}
