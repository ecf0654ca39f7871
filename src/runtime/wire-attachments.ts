import { maxMailChars, maxResultChars } from "../agent/context-window.ts";
import { listOf } from "../base/text.ts";
import type { GivenFile } from "../contract/sessions.ts";
import type { Attachment } from "../store/inbox.ts";
import type { SetupServices } from "./setup.ts";
import type { wireTree } from "./wire-tree.ts";

/** Most prompts have neither, and need not load the code that attaches files. */
const MAY_NAME_FILE = /@|\.(png|jpe?g|gif|webp)/i;
const MAX_NAMED = 5;

/** Returns the function that reads the files which a prompt names, with the main agent's rights. */
export function wireAttachments(
  { tree, environments, getModel }: ReturnType<typeof wireTree>,
  { userHome, secrets, secretFiles, warn, emit, closed }: SetupServices,
): (prompt: string, given: readonly GivenFile[]) => Promise<Attachment[]> {
  return async (prompt, given) => {
    if (given.length === 0 && !MAY_NAME_FILE.test(prompt)) return [];
    const { AttachmentReader } = await import("../session/attachments.ts");
    const { id, spec } = tree.main;
    const model = await getModel(spec.driver.model);
    const { cwd, judge } = await environments.ofMain(tree, closed);
    const attachments = new AttachmentReader({
      ...{ cwd, judge, userHome, secrets, secretFiles, warn },
      hasReadTool: spec.authority.tools.includes("read"),
      maxCharsEach: maxResultChars(model),
      maxCharsInAll: maxMailChars(model),
    }).read(prompt, given);
    const paths = attachments.flatMap(({ path }) => path ?? []);
    if (paths.length > 0) emit({ type: "notice", agent: id, text: `Attached ${listOf(paths, MAX_NAMED)}` });
    return attachments;
  };
}
