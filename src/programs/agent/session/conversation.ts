// How a session's history and its transcript change together. The transcript is what the history would have been
// without compaction, so it too holds each turn once.
import { isSummary } from "../compact/steps.js"
import { type Conversation, type History, type State, transcriptOf, withoutStaleThinking } from "../run/state.js"
import {
  appendTurn,
  hasSameTurn,
  isExactly,
  isSameHistory,
  lacksPrompts,
  lastTurn,
  sharedLength,
  splitAtTurn,
  withoutKeptTurn
} from "./turns.js"

/** Where a run has come to. Its transcript starts with the history that it was given. */
export interface Reached {
  readonly messages: History
  readonly transcript: History
}

/** The messages that both end with are stored once, in the history. Reasoning alone is not worth an archive. */
export const toConversation = ({ messages, transcript }: Reached): Conversation => {
  if (isSameHistory(messages, transcript)) return { messages }
  const shared = sharedLength(messages.toReversed(), transcript.toReversed(), isExactly)
  return { messages, archive: transcript.slice(0, transcript.length - shared), compacted: messages.length - shared }
}

/** Only appends to the archive, which therefore need not have been read. */
const advance = (latest: Conversation, messages: History, added: History): Conversation => {
  const transcript = [...latest.messages.slice(latest.compacted), ...added]
  const { archive = [], compacted } = toConversation({ messages, transcript })
  return { messages, compacted, archive: archive.length > 0 ? [...(latest.archive ?? []), ...archive] : latest.archive }
}

/** After a run from a prompt. If another holder has changed the session meanwhile, the run's turn follows that. */
export const afterRun = (latest: Conversation, reached: Reached, isCurrent: boolean): Conversation => {
  const turn = lastTurn(reached.transcript)
  const messages = isCurrent
    ? [...reached.messages]
    : appendTurn(latest.messages, splitAtTurn(reached.messages, turn).turn)
  return advance(latest, messages, turn)
}

/** An edit changes the transcript too. One that rewrites what was compacted counts as another compaction. */
export const afterEdit = (latest: Conversation, edited: History): Conversation => {
  const messages = [...withoutStaleThinking(latest.messages, edited)]
  if (messages.length === 0) return { messages }
  const { compacted = 0 } = latest
  const shared = sharedLength(latest.messages, messages)
  const bringsSummary = compacted > 0 && messages.slice(shared).some(isSummary)
  if (shared >= compacted && !bringsSummary) return { ...latest, messages }
  // Taking the last turn back is no rewrite, even if a compaction fell within it.
  const transcript = transcriptOf(latest)
  const turn = lastTurn(transcript)
  const isUndo = isSameHistory(messages, splitAtTurn(latest.messages, turn).before)
  return toConversation({ messages, transcript: isUndo ? transcript.slice(0, -turn.length) : transcript })
}

/**
 * After a run that was resumed from `checkpoint`. Its turn replaces what was kept of it, and follows any turn that was
 * made while it waited. Nothing that was removed meanwhile comes back.
 */
export const afterResume = (latest: Conversation, checkpoint: State, reached: Reached): Conversation => {
  const [before, resumed] = [transcriptOf(latest), transcriptOf(checkpoint)]
  const [earlierTurn, turn] = [lastTurn(resumed), lastTurn(reached.transcript)]
  if (isSameHistory(reached.transcript, resumed) && hasSameTurn(before, resumed)) return latest
  const transcript = [...withoutKeptTurn(before, resumed, earlierTurn, checkpoint.runId), ...turn]

  const others = withoutKeptTurn(latest.messages, checkpoint.messages, earlierTurn, checkpoint.runId)
  const given = resumed.slice(0, -earlierTurn.length)
  const follows = (history: History): boolean => isSameHistory(others, history)
  const wasKept = others.length < latest.messages.length
  if (follows(given) || (wasKept && follows(splitAtTurn(checkpoint.messages, earlierTurn).before)))
    return toConversation({ messages: reached.messages, transcript })

  // A summary in the turn would tell of the messages that were removed.
  const added = lacksPrompts([...before, ...latest.messages], given) ? turn : splitAtTurn(reached.messages, turn).turn
  return toConversation({ messages: appendTurn(withoutStaleThinking(latest.messages, others), added), transcript })
}
