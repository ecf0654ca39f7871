import { UsageError } from "../../base/errors.ts";
import { table } from "../../base/text.ts";
import { describePrice, PRICE_UNIT } from "../../model/providers/offered-models.ts";
import { printLine } from "../../print/output.ts";
import { modelsAt } from "../../runtime/offered-models.ts";
import type { Flags } from "../flags.ts";
import { withRuntime } from "../open-runtime.ts";

/** `covey models`. */
export async function listModels(word: string | undefined, flags: Flags, asJson: boolean): Promise<void> {
  const { offered, externalAgents, chosen, providers } = await withRuntime(({ services }) => modelsAt(services, flags));
  const wanted = word === "list" ? undefined : word?.toLowerCase();
  const provider = [...providers.names, "acp"].find((name) => name.toLowerCase() === wanted);
  if (wanted && !provider)
    throw new UsageError(
      `Name one of the providers ${providers.names.join(", ")}. If it is a prompt, put it in quotes.`,
    );
  const models = [...offered, ...externalAgents.map((model) => ({ model, price: null }))].filter(
    ({ model }) => !provider || model.startsWith(`${provider}/`),
  );
  if (asJson) return printLine(JSON.stringify(models));
  if (models.length === 0)
    return printLine(
      `${provider ? `No model of ${provider} is known here` : "No provider has a key"}. "covey login" saves a key, and -m names any model, as in: covey -m ollama/qwen3`,
    );
  const remarkOn = (model: string) =>
    externalAgents.includes(model) ? "external agent, only as a child" : model === chosen ? "default" : "";
  printLine(table(models.map((one) => [one.model, describePrice(one), remarkOn(one.model)])));
  printLine(`\n${PRICE_UNIT} Choose a model with -m, /model, or "model" in the settings.`);
}
