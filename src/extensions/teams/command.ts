import { firstWord } from "../../base/text.ts";
import { mentionIn } from "../crew/mention.ts";
import { isSameName } from "../crew/names.ts";
import { describeTeams } from "./describe.ts";
import type { Team } from "./team.ts";
import type { Teams } from "./teams.ts";
import { valuesFor } from "./usage.ts";
import { send, VERBS, type Verbs } from "./verbs.ts";

const OPTIONS: Record<string, string> = {
  spawn: " [--model|--mode|--context|--isolation <value>]",
  "task create": " [--after <id,id>]",
};

export function addPeersCommand(teams: Teams): void {
  const { host } = teams;
  const verbs: Verbs = { ...VERBS, "cleanup [team]": (team) => teams.remove(host.agents, team, true) };
  const usages = ["create <team>", ...Object.keys(verbs)];
  const wordsOf = (usage: string) => usage.replace(/ [<[].*/, "");

  function teamAt(reference: string | undefined): Team {
    const [only, ...others] = teams.all();
    const team = reference ? teams.demand(reference) : (teams.current ?? (others.length === 0 ? only : undefined));
    if (!team) throw new Error(only ? "Say which team." : describeTeams(teams));
    return team;
  }

  function mentionedIn(prompt: string) {
    const mention = mentionIn(prompt);
    const team = mention && (isSameName("all", mention.name) ? teams.current : teams.having(mention.name));
    return team ? { team, ...mention } : undefined;
  }

  host.addCommand({
    name: "peers",
    does: "List, make and steer teams",
    verbs: [...new Set(usages.map((usage) => firstWord(usage)[0]))],
    claims: (prompt) => mentionedIn(prompt) !== undefined,
    run(argument) {
      const [verb] = firstWord(argument);
      if (!verb) return describeTeams(teams);
      const mentioned = mentionedIn(argument);
      if (mentioned) return send(mentioned.team, mentioned.name, mentioned.text);

      const typed = `${argument.toLowerCase().split(/\s+/, 2).join(" ")} `;
      const usage = usages.find((one) => typed.startsWith(`${wordsOf(one)} `));
      if (!usage) {
        const near = usages.filter((one) => isSameName(firstWord(one)[0], verb));
        throw new Error(
          `Use one of:\n${(near.length > 0 ? near : usages).map((one) => `/peers ${one}${OPTIONS[wordsOf(one)] ?? ""}`).join("\n")}`,
        );
      }
      const [team, ...words] = valuesFor(usage, argument);
      const act = verbs[usage];
      const isTeamLeftOut = team && words.length === 0 && usage.includes("[team] [") && !teams.named(team);
      if (act) return isTeamLeftOut ? act(teamAt(undefined), team) : act(teamAt(team), ...words);
      const { name } = teams.create(host.agents, team ?? "", false);
      return `Created the team ${name}. Add a member with: /peers spawn ${name} <role> <name> <prompt>`;
    },
  });
}
