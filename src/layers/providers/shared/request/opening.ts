import * as Part from "../../../../schema/Part.js"
import type { Turn } from "../protocol.js"
import type { Report } from "./report.js"

/** For protocols whose conversation must start with the user. A greeting or a trimmed history does not. */
export const openedByUser = (turns: ReadonlyArray<Turn>, report: Report): ReadonlyArray<Turn> => {
  if (turns.length === 0)
    report.reject("invalidRequest", "request.messages needs a user message beside the system prompt.")
  if (turns[0]?.role !== "assistant") return turns
  report.historyRepaired("openingTurn", "messages", "a user turn was put before the assistant's first")
  return [{ role: "user", parts: [Part.text("Begin.")] }, ...turns]
}
