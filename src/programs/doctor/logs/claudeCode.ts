// Claude Code's transcripts. They hold neither the system prompt nor the tools, so only usage and times are taken.
import * as Either from "effect/Either"
import { readUsage } from "../../../layers/providers/anthropic/usage.js"
import type { JsonObject } from "../../../schema/internal/json.js"
import { lastUsed } from "../../../schema/internal/lastUsed.js"
import { countOf, isPresent, objectOf, objectsOf, textOf } from "../../../schema/internal/wire.js"
import { addressFor, notATime, type Read, timeOf, withoutPrompt } from "./request.js"

/** Summaries and file snapshots belong to no session. */
export const isTranscriptLine = ({ type, url, sessionId, leafUuid, messageId }: JsonObject): boolean =>
  typeof type === "string" && url === undefined && isPresent(sessionId ?? leafUuid ?? messageId)

/** What a line hands on to the next of its thread. */
interface Link {
  readonly conversation: string | undefined
  /** The time of the message that the next request sends. */
  readonly askedAt: number | undefined
}

const MAX_LINKS = 1000

/** For the lines of one file, in their order. */
export const makeTranscriptReader = (): ((line: JsonObject) => Read) => {
  const links = lastUsed<Link>(MAX_LINKS)

  /** A resumed session goes on from lines with another session's id, so a line's parent comes before its own ids. */
  const follow = (line: JsonObject, at: number | undefined): Link => {
    const [uuid, parent, session] = [line.uuid, line.parentUuid, line.sessionId].map(textOf)
    const agent = line.isSidechain === true ? (textOf(line.agentId) ?? "sidechain") : undefined
    const thread = [session, agent].filter(isPresent).join("/")
    // Compaction starts the prompt afresh. Subagents without an id differ only in their first line.
    const isStart = line.subtype === "compact_boundary" || (agent === "sidechain" && parent === undefined)
    const before = isStart ? undefined : (links.get(parent ?? "") ?? links.get(thread))
    const conversation = before?.conversation ?? (isStart ? `${thread}/${uuid ?? at}` : textOf(thread))
    const isAsking = line.type === "user" || line.type === "system"
    const link = { conversation, askedAt: isAsking ? at : line.type === "assistant" ? undefined : before?.askedAt }
    links.set(thread, link)
    if (uuid !== undefined) links.set(uuid, link)
    return { conversation, askedAt: before?.askedAt }
  }

  return (line) => {
    const written = timeOf(line.timestamp)
    const { conversation, askedAt } = follow(line, Number.isNaN(written) ? undefined : written)
    const message = objectOf(line.message)
    if (line.type !== "assistant" || !isPresent(message.usage)) return Either.right(undefined)
    const counts = objectOf(message.usage)
    if (countOf(counts.input_tokens) === undefined) return Either.left('Its usage has no count in "input_tokens".')
    const usage = readUsage(counts)?.usage
    // Claude Code writes its own notices and errors as replies that used nothing.
    if (!usage?.inputTokens) return Either.right(undefined)
    if (Number.isNaN(written)) return Either.left(notATime("timestamp"))
    const id = textOf(message.id)
    return Either.right({
      ...withoutPrompt(addressFor("anthropic", textOf(message.model) ?? "")),
      id: id === undefined ? (textOf(line.requestId) ?? textOf(line.uuid)) : `${id} ${textOf(line.requestId)}`,
      // A lifetime runs from the start of a request, and a reply is written when it ends.
      at: Math.min(askedAt ?? written, written),
      usage,
      cost: undefined,
      owner: line.isSidechain === true ? "Claude Code subagent" : "Claude Code",
      conversation,
      endsInToolCall:
        message.stop_reason === "tool_use" || objectsOf(message.content).some(({ type }) => type === "tool_use")
    })
  }
}
