/** Linux counts processor time in hundredths of a second. */
const MS_PER_TICK = 10;

/** Reads the text of a `/proc/<pid>/stat`. The numbers are `NaN` if the text is empty. */
export function parseProcStat(stat: string) {
  // The fields are counted from the end of the program's name, which may hold spaces and brackets.
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  const [state, parent, processGroup, session] = fields;
  const [userTicks, systemTicks] = fields.slice(11);
  return {
    isZombie: state === "Z",
    parent: Number(parent),
    processGroup: Number(processGroup),
    session: Number(session),
    cpuMs: (Number(userTicks) + Number(systemTicks)) * MS_PER_TICK,
  };
}
