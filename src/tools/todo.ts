import * as z from "zod";
import { checkLimit, LIMITS } from "../base/limits.ts";
import { defineTool } from "./tool.ts";

const MARKS = { pending: "[ ]", doing: "[>]", done: "[x]" };

export const todoList = z.strictObject({
  items: z.array(z.strictObject({ text: z.string().min(1), status: z.enum(["pending", "doing", "done"]) })),
});

/** The list lives in the conversation: the newest call is its current state. */
export const todo = defineTool({
  name: "todo",
  description: "Replace your to-do list. Use it for work of several steps.",
  parameters: todoList,
  isReadOnly: () => true,
  run({ items }) {
    checkLimit(LIMITS.todo, items.length);
    return { text: items.map(({ text, status }) => `${MARKS[status]} ${text}`).join("\n") || "The list is empty." };
  },
});
