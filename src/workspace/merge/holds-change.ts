import { bytesOf, type DiskFile } from "../disk.ts";

const MAX_BYTES = 8_000_000;

/**
 * Whether an edited file still holds the change from `before` to `after`: each line that the change adds or removes
 * occurs as often as it does in `after`.
 */
export function holdsChange(edited: DiskFile | null, before: DiskFile | null, after: DiskFile | null): boolean {
  if (!edited || !after || [edited, before, after].some((file) => file && (file.isLink || file.size > MAX_BYTES)))
    return false;
  const [inEdited, inBefore, inAfter] = [countLines(edited), countLines(before), countLines(after)];
  const changed = [...inBefore.keys(), ...inAfter.keys()].filter((line) => inBefore.get(line) !== inAfter.get(line));
  return changed.length > 0 && changed.every((line) => inEdited.get(line) === inAfter.get(line));
}

function countLines(file: DiskFile | null): Map<string, number> {
  const counts = new Map<string, number>();
  const lines = file ? bytesOf(file).toString("latin1").split("\n") : [];
  for (const line of lines) if (line.trim()) counts.set(line, (counts.get(line) ?? 0) + 1);
  return counts;
}
