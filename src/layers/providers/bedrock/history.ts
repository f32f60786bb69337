// What Converse, or one family of models behind it, demands of a history beyond what every provider does.
import * as Part from "../../../schema/Part.js"
import { resultText, writtenArguments } from "../../../schema/request/toolText.js"
import type { AssistantTurn, Marked, Prompt, Turn } from "../shared/protocol.js"
import type { Report } from "../shared/request/report.js"
import { startWithUser } from "../shared/request/turns.js"

const isDocument = (part: Part.Part): boolean => part.type === "file" && !/^(image|video|audio)\//i.test(part.mediaType)

const said = (text: string, { cachePoint }: Marked<Part.Part>): Marked<Part.Text> => ({
  ...Part.text(text),
  cachePoint
})

const callAsText = (part: AssistantTurn["parts"][number]): AssistantTurn["parts"] => {
  if (part.type === "toolCall") return [said(`Called the tool ${part.name} with ${writtenArguments(part)}`, part)]
  // Signed reasoning holds only for the history that it was made in.
  return part.type === "text" ? [part] : []
}

const toolsAsText = (turn: Turn): ReadonlyArray<Turn> => {
  if (turn.role === "tool") {
    const parts = turn.parts.flatMap((part) => [
      ...(part.files ?? []),
      said(`${part.isError ? "Error" : "Result"} of the tool ${part.name}: ${resultText(part)}`, part)
    ])
    return [{ role: "user", parts }]
  }
  if (turn.role !== "assistant") return [turn]
  const parts = turn.parts.flatMap(callAsText)
  return parts.length === 0 ? [] : [{ role: "assistant", parts }]
}

/** Converse cannot forbid calls, and refuses tool blocks in a request without tools. */
const withoutToolBlocks = (turns: ReadonlyArray<Turn>, report: Report): ReadonlyArray<Turn> => {
  if (!turns.some(({ role }) => role === "tool")) return turns
  report.historyRepaired(
    "toolsAsText",
    "messages",
    'earlier calls and results were sent as text, as toolChoice is "none"'
  )
  return turns.flatMap(toolsAsText)
}

/** Nova takes a document beside a result, but not inside one. */
const documentsAfterResults = (turn: Turn): ReadonlyArray<Turn> => {
  if (turn.role !== "tool") return [turn]
  const documents = turn.parts.flatMap(({ files = [] }) => files.filter(isDocument))
  const parts = turn.parts.map((part) => ({ ...part, files: part.files?.filter((file) => !isDocument(file)) }))
  return documents.length === 0
    ? [turn]
    : [
        { role: "tool", parts },
        { role: "user", parts: documents }
      ]
}

/** Llama and Mistral refuse a message that holds results and anything else. */
const resultsAlone = (turns: ReadonlyArray<Turn>, report: Report): ReadonlyArray<Turn> => {
  let previous: Turn["role"] | undefined
  return turns.flatMap((turn): ReadonlyArray<Turn> => {
    const follows = previous === "tool" && turn.role === "user"
    if (turn.role !== "system") previous = turn.role
    if (!follows) return [turn]
    report.historyRepaired("turnInserted", "messages", "an assistant turn was put between tool results and the user")
    return [{ role: "assistant", parts: [Part.text("Done.")] }, turn]
  })
}

/** A document is refused in a message that has no text. */
const introduceDocuments = (turn: Turn): Turn =>
  turn.role === "user" && turn.parts.some(isDocument) && !turn.parts.some(({ type }) => type === "text")
    ? { role: "user", parts: [Part.text("Attached:"), ...turn.parts] }
    : turn

export const fitHistory = ({ turns: given, toolChoice, profile }: Prompt, report: Report): ReadonlyArray<Turn> => {
  const { bedrockFamily: family } = profile
  let turns = startWithUser(toolChoice === "none" ? withoutToolBlocks(given, report) : given, report)
  if (family === "nova") turns = turns.flatMap(documentsAfterResults)
  if (family === "llama" || family === "mistral") turns = resultsAlone(turns, report)
  return turns.map(introduceDocuments)
}
