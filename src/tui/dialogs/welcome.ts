// The dialogs that come before the work.
import { KNOWN_PROVIDERS } from "../../model/providers.ts";
import type { Connection } from "../../runtime/first-run.ts";
import type { LoadedSettings } from "../../settings/load.ts";
import { textBlocks } from "../transcript/block.ts";
import type { Choice } from "./dialog.ts";
import type { Dialogs } from "./dialogs.ts";

export async function askForTrust(dialogs: Dialogs, files: LoadedSettings["untrusted"]) {
  const { kit } = dialogs;
  const warning = "Its settings can run commands and choose where your keys and code are sent.";
  const body = files.flatMap(({ source, ignored, text }) => [
    ...textBlocks(kit, `${source} sets ${ignored.join(", ")}:`, { paint: kit.theme.bold }),
    ...textBlocks(kit, text, { paint: (line) => kit.theme.paint("muted", line) }),
  ]);
  const choices = [
    { value: "no", label: "No, go on without those settings" },
    { value: "once", label: "Trust it this time" },
    { value: "always", label: "Trust it from now on" },
  ] as const;
  const spec = { title: "Do you trust this project?", body: [...textBlocks(kit, warning), ...body], choices };
  return (await dialogs.ask({ ...spec, isSummoned: true, onCancel: "no" }))?.value ?? "no";
}

/** `null` if the user leaves. */
export async function askForProvider(
  dialogs: Dialogs,
  localModels: readonly string[],
): Promise<Connection | "demo" | null> {
  const choices: Choice<(typeof KNOWN_PROVIDERS)[number] | { model: string } | "demo">[] = [
    ...localModels.map((model) => ({ value: { model }, label: `Use ${model}, from your local server` })),
    { value: "demo", label: "Run the demo, which needs no key" },
    ...KNOWN_PROVIDERS.map((provider) => ({
      value: provider,
      label: `Use ${provider.name}`,
      asks: provider.keyVariable ? { label: "Paste your API key", isSecret: true } : { label: "Model, such as qwen3" },
    })),
  ];
  const body = textBlocks(
    dialogs.kit,
    "No model is set and no API key was found. Choose a provider, or see Covey at work first.",
  );
  const answer = await dialogs.ask({ title: "Welcome to Covey", body, choices, isSummoned: true, onCancel: "quit" });
  if (!answer || answer.value === "demo") return answer && "demo";
  if ("model" in answer.value) return answer.value;
  const { name: provider, keyVariable } = answer.value;
  if (!keyVariable) return { model: `${provider}/${answer.text}` };

  const saving = await dialogs.ask({
    title: "Remember the key?",
    choices: [
      { value: true, label: "Save it in Covey's user directory, in a file that only you can read" },
      { value: false, label: `Use it this time only. To skip this step, set ${keyVariable}` },
    ],
    isSummoned: true,
    onCancel: "back",
  });
  return saving ? { keyVariable, key: answer.text, isSaved: saving.value } : askForProvider(dialogs, localModels);
}

export async function offerRecovery(dialogs: Dialogs, mode: string, signal: AbortSignal): Promise<boolean> {
  const choices = [
    { value: true, label: `Recover it, in ${mode} mode` },
    { value: false, label: "Not now" },
  ];
  const body = textBlocks(dialogs.kit, "Each agent can go on from its last stored step. No command runs twice.");
  const spec = { title: "This session has unfinished work", body, choices, onCancel: "not now" };
  return (await dialogs.ask(spec, signal))?.value ?? false;
}
