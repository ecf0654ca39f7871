import type { WebSearch } from "../../model/search/search.ts";
import type { SessionBudgets } from "../../tree/budget/session-budgets.ts";
import type { SessionCatalog } from "../catalog.ts";

interface Searcher extends Pick<WebSearch, "signal" | "onRetry"> {
  agent: string;
  model: string;
  catalog: SessionCatalog;
  budgets: SessionBudgets;
  untilResumed(): Promise<void>;
}

/** Searches the web with the agent's model, and counts the cost as the agent's. */
export function searchAs({ agent, model, catalog, budgets, signal, onRetry, untilResumed }: Searcher, query: string) {
  const permit: WebSearch["permit"] = async (size) => {
    await untilResumed();
    return budgets.reserve(
      { ...size, inputTokens: () => size.inputTokens, agent, model, needsRoom: true, isOptional: true },
      signal,
    );
  };
  return catalog.searchWeb(model, { query, signal, onRetry, permit });
}
