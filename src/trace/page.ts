// Renders a session's trace as one self-contained HTML page, which has no script and loads nothing.

import { count, duration, oneLine, withCommas } from "../base/text.ts";
import { formatArguments, summarizeArguments } from "../base/tool-call.ts";
import {
  describeCost,
  describeUsage,
  isUsed,
  sumUsage,
  TOKEN_HEADINGS,
  tokenCells,
  type Usage,
} from "../base/usage.ts";
import {
  describeProof,
  describeProofBriefly,
  hasWarning,
  isWarningLine,
  markClaimedProof,
} from "../contract/describe-proof.ts";
import type { Entry } from "../contract/entries.ts";
import { stateLabel } from "../contract/states.ts";
import type { Trace, TracedAgent } from "../contract/trace.ts";
import { changesOf } from "./changes.ts";
import { Html, html } from "./html.ts";
import style from "./style.css";
import { TimeScale } from "./time-scale.ts";

const KINDS = ["queued", "model", "tool", "merge"] as const;
const MAX_SUMMARY_LENGTH = 120;
/** A longer list is folded into sections, which a browser lays out only once they are opened. */
const MAX_UNFOLDED = 500;
const SECTION_SIZE = 100;

export function tracePage({ session, cwd, usage, agents }: Trace): string {
  const scale = new TimeScale(agents.flatMap(({ timeline }) => timeline));
  const gaps = scale.gaps.length > 0 ? " Dashed lines stand for idle time that is left out." : "";
  return html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Covey session ${session}</title>
<style>${new Html(style)}</style>
<h1>Covey session ${session}</h1>
<p class="muted">${cwd} · ${count(agents.length, "agent")} · ${describeUsage(usage)}</p>
<h2>Timeline</h2>
<p class="muted">${KINDS.map((kind) => html`<span class="key ${kind}"></span>${kind} `)}
· ${duration(scale.lengthMs)} across. Click an agent for its diff and its transcript.${gaps}</p>
${inSections(agents, describeStates, (some) => html`${some.map((agent) => agentRow(agent, scale))}`)}
<h2>Cost by agent</h2>
${inSections(
  agents,
  (some) => describeUsage(usageOf(some)),
  (some) => costTable(some, some === agents ? usage : usageOf(some)),
)}
</html>
`.source;
}

type Agents = readonly TracedAgent[];

/** The main agent, which comes first, is never folded. */
function inSections(agents: Agents, sumUp: (some: Agents) => Html | string, draw: (some: Agents) => Html): Html[] {
  if (agents.length <= MAX_UNFOLDED) return [draw(agents)];
  const sections = [draw(agents.slice(0, 1))];
  for (let first = 1; first < agents.length; first += SECTION_SIZE) {
    const some = agents.slice(first, first + SECTION_SIZE);
    const range = `${withCommas(first)} to ${withCommas(first + some.length - 1)}`;
    const titles = html`<span class="muted">${some[0]?.title ?? ""} … ${some.at(-1)?.title ?? ""}</span>`;
    sections.push(
      html`<details class="section"><summary>${range} ${titles} · ${sumUp(some)}</summary>\n${draw(some)}</details>\n`,
    );
  }
  return sections;
}

const usageOf = (agents: Agents) => sumUsage(agents.map(({ usage }) => usage));

function describeStates(agents: Agents): Html {
  const counts = [...new Set(agents.map(stateLabel))].map((label) => {
    const alike = agents.filter((agent) => stateLabel(agent) === label);
    return html`<span class="${alike[0]?.state ?? ""}">${alike.length} ${label}</span> `;
  });
  const warned = agents.filter(({ proof }) => proof && hasWarning(proof)).length;
  return html`${counts}${warned > 0 && html`<span class="stopped">${warned} with a warning in the proof</span>`}`;
}

function agentRow(agent: TracedAgent, scale: TimeScale): Html {
  const { id, title, role, state, note, depth, timeline, entries, proof } = agent;
  const bars = timeline.map(({ kind, label, startedAt, endedAt }) => {
    const [from, to] = [scale.percentAt(startedAt), scale.percentAt(endedAt)];
    const tooltip = `${label || kind}, ${duration(endedAt - startedAt)}`;
    // Nearly every agent passes through the queue without waiting, so very short "queued" bars are hidden.
    const isShown = kind !== "queued" || to - from >= 0.1;
    return (
      isShown && html`<i class="${kind}" style="left:${from}%;width:${(to - from).toFixed(3)}%" title="${tooltip}"></i>`
    );
  });
  const gaps = scale.gaps.map(({ percent, ms }) => html`<b style="left:${percent}%" title="${duration(ms)} idle"></b>`);
  const briefProof =
    proof && html`<br><small class="${hasWarning(proof) ? "stopped" : "done"}">${describeProofBriefly(proof)}</small>`;
  const proofLines = (proof ? describeProof(proof).split("\n") : []).map(
    (line) => html`<p class="${isWarningLine(line) ? "stopped" : "done"}">${line}</p>`,
  );
  return html`<details class="agent" id="${id}">
<summary><span class="name" style="padding-left:${depth}em" title="${title}">${title} <small class="muted">${role}</small>${briefProof}</span><span class="${state}">${stateLabel(agent)}</span><span class="track">${bars}${gaps}</span></summary>
<div class="transcript">${note && html`<p class="stopped">${note}</p>`}${proofLines}${changesOf(agent)}${transcript(entries)}</div>
</details>
`;
}

function transcript(entries: readonly Entry[]): Html[] {
  const passage = (heading: string, text: string) => html`<h3>${heading}</h3><pre>${text}</pre>`;
  const resultAfter = (index: number, call: string) => {
    for (let at = index + 1; at < entries.length; at++) {
      const entry = entries[at];
      if (entry?.kind === "result" && entry.id === call) return entry;
    }
    return undefined;
  };
  return entries.flatMap((entry, index) => {
    switch (entry.kind) {
      case "prompt":
        return passage("Asked", entry.text);
      case "reply":
        return passage("Replied", entry.text);
      case "message":
        return passage(`From ${entry.from}`, entry.text);
      case "report": {
        const parts = [entry.remark, entry.proof, markClaimedProof(entry.text)];
        return passage(`Report of ${entry.title}: ${stateLabel(entry)}`, parts.filter(Boolean).join("\n").trim());
      }
      case "shell":
        return passage(`The user ran a command: ${entry.ending}`, `$ ${entry.command}\n${entry.output}`);
      case "compacted":
        return html`<h3>Compacted</h3>`;
      case "call": {
        const result = resultAfter(index, entry.id);
        const summary = oneLine(summarizeArguments(entry.input), MAX_SUMMARY_LENGTH);
        return html`<details><summary class="${result?.isError ? "failed" : ""}"><code>${entry.tool} ${summary}</code></summary>
<pre class="muted">${formatArguments(entry.input)}</pre><pre>${result?.text ?? "No result was stored."}</pre></details>`;
      }
      default:
        return [];
    }
  });
}

function costTable(agents: readonly TracedAgent[], total: Usage): Html {
  const cells = (usage: Usage) => {
    const cost = usage.costUsd !== null || isUsed(usage) ? describeCost(usage) : "";
    return [...tokenCells(usage), cost].map((cell) => html`<td class="number">${cell}</td>`);
  };
  const rows = agents.map(
    ({ title, depth, model, usage }) =>
      html`<tr><td style="padding-left:${depth}em">${title}</td><td class="muted">${model}</td>${cells(usage)}</tr>\n`,
  );
  const headings = [...TOKEN_HEADINGS, "Cost"].map((heading) => html`<th class="number">${heading}</th>`);
  return html`<table>
<thead><tr><th>Agent</th><th>Model</th>${headings}</tr></thead>
<tbody>${rows}</tbody>
<tfoot><tr><td>Total</td><td></td>${cells(total)}</tr></tfoot>
</table>`;
}
