import type { JsonObject } from "../../../schema/internal/json.js"
import type * as Part from "../../../schema/Part.js"
import type { AssistantTurn, Prompt, ToolTurn } from "../shared/protocol.js"
import { argumentsObject, encodeFile, type Media } from "../shared/request/content.js"
import type { Report } from "../shared/request/report.js"
import { startWithUser } from "../shared/request/turns.js"

type Content = { readonly role: "user" | "model"; readonly parts: Array<JsonObject> }

/** What Google documents for calls that another model made. */
const NO_SIGNATURE = "skip_thought_signature_validator"

const mediaPart = ({ type, kind, url, base64 }: Media): JsonObject | undefined => {
  if (kind === "document" && type !== "application/pdf") return undefined
  // It reads any text, but knows only a few of the types that text goes by.
  const mimeType = kind === "text" && base64 !== undefined ? "text/plain" : type
  return base64 === undefined ? { fileData: { mimeType, fileUri: url } } : { inlineData: { mimeType, data: base64 } }
}

const encodePart = (part: AssistantTurn["parts"][number], prompt: Prompt, report: Report): JsonObject => {
  const own = part.providerData?.gemini
  switch (part.type) {
    case "text":
    case "thinking":
      return { text: part.text, ...own }
    case "file":
      return { ...encodeFile(part, prompt, report, mediaPart, "gs"), ...own }
    case "toolCall":
      return { functionCall: { id: part.id, name: part.name, args: argumentsObject(part) }, ...own }
    case "opaque":
      return own ?? {}
  }
}

/** Of the calls in one turn only the first is signed, and from Gemini 3 on it has to be. */
const signFirstCall = ({ role, parts }: Content): Content => {
  const at = parts.findIndex(({ functionCall }) => functionCall !== undefined)
  return {
    role,
    parts:
      at < 0 ? parts : parts.with(at, { ...parts[at], thoughtSignature: parts[at]?.thoughtSignature ?? NO_SIGNATURE })
  }
}

const functionResponse = ({ toolCallId: id, name, content, isError }: Part.ToolResult): JsonObject => ({
  functionResponse: { id, name, response: isError ? { error: content } : { output: content } }
})

/** A turn of results holds nothing else, and only some models take files inside a result, so those follow. */
const encodeResults = ({ parts }: ToolTurn, prompt: Prompt, report: Report): ReadonlyArray<Content> => {
  const attached = parts.flatMap(({ name, toolCallId, files = [] }) =>
    files.length === 0
      ? []
      : [
          { text: `Files from the tool ${name} (call ${toolCallId}):` },
          ...files.map((file) => encodePart(file, prompt, report))
        ]
  )
  const results: Content = { role: "user", parts: parts.map(functionResponse) }
  return attached.length === 0 ? [results] : [results, { role: "user", parts: attached }]
}

/** The conversation without its system messages, which Gemini takes only up front. */
export const encodeContents = (prompt: Prompt, report: Report): ReadonlyArray<Content> => {
  const contents: Array<Content> = []
  for (const turn of startWithUser(prompt.turns, report)) {
    if (turn.role === "tool") contents.push(...encodeResults(turn, prompt, report))
    else if (turn.role !== "system") {
      const role = turn.role === "user" ? "user" : "model"
      const parts = turn.parts.map((part) => encodePart(part, prompt, report))
      const last = contents.at(-1)
      // A turn with calls must come straight after one of the user's.
      if (role === "model" && last?.role === role) for (const part of parts) last.parts.push(part)
      else contents.push({ role, parts })
    }
  }
  return contents.map(signFirstCall)
}
