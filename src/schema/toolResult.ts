import type { ToolResult } from "./Part.js"

/** A result as the model reads it, without its files. */
export const resultText = ({ content }: ToolResult): string =>
  typeof content === "string" ? content : JSON.stringify(content)
