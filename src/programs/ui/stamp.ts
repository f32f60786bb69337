// What is stored with a user's message, where no provider reads it, to judge the requests that come later.
//
// A page cuts its messages short before it sends an edit, so the request does not say which later turns it has shown.
// They are those that it loaded and those that it sent. So the ids of a loaded page get a suffix that tells of both.
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { randomBytes } from "node:crypto"
import { digestJson } from "../../schema/internal/digest.js"
import type { Message, User } from "../../schema/Message.js"
import type { History } from "../agent/run/state.js"
import { lastTurn } from "../agent/session/turns.js"

/** A stored format. */
const Stamp = Schema.Struct({
  /** The browser's id for the message. */
  id: Schema.String,
  /** The page that sent it, known by the id of the first message that the page shows. */
  page: Schema.String,
  /** The request that brought it, and those of the turns that it replaced. */
  requests: Schema.Array(Schema.String)
})
export type Stamp = typeof Stamp.Type

const decodeStamp = Schema.decodeUnknownOption(Stamp)

export const stampOf = ({ role, parts }: Message): Stamp | undefined => {
  const stamp = role === "user" ? parts[0]?.providerData?.ui : undefined
  return stamp && Option.getOrUndefined(decodeStamp(stamp))
}

export const withStamp = (prompt: User, ui: Stamp): User => ({
  ...prompt,
  parts: prompt.parts.map((part, at) => (at === 0 ? { ...part, providerData: { ui } } : part))
})

/** The id of the prompt at this index of the transcript. */
export const promptId = (prompt: Message, at: number): string => stampOf(prompt)?.id ?? `prompt${at}`

const versionOf = (transcript: History): string =>
  digestJson(lastTurn(transcript).map(({ parts }) => parts)).slice(0, 8)

const SUFFIX = /~([0-9a-f]{8})[0-9a-f]{8}$/

/** For the ids of the prompts on a page that loads this transcript. */
export const newPageSuffix = (transcript: History): string =>
  `~${versionOf(transcript)}${randomBytes(4).toString("hex")}`

export const withoutPageSuffix = (id: string): string => id.replace(SUFFIX, "")

export const hasSentLastTurn = (page: string, transcript: History): boolean =>
  lastTurn(transcript).some((message) => stampOf(message)?.page === page)

export const hasLoadedLastTurn = (page: string, transcript: History): boolean =>
  SUFFIX.exec(page)?.[1] === versionOf(transcript)
