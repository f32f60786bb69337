import * as Data from "effect/Data"

/** What went wrong with a server, free of keys. */
export class Problem extends Data.TaggedError("Problem")<{
  /** The rest of a sentence that starts with the server. */
  readonly what: string
  /** Absent if the request may have had its effect. An `expired` one had none, and may be sent in a new session. */
  readonly outcome?: "refused" | "expired"
}> {}

/** `name` is empty if the server has none that is safe to show. */
export const sentence = (name: string, what: string): string => `The MCP server ${name && `"${name}" `}${what}`
