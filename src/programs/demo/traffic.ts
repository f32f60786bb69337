// What the clients have sent. A prompt is only an outline, with made-up digests, so weeks of them take a moment.
import * as Arr from "effect/Array"
import type { Block, Outline } from "../../schema/cache/outline.js"
import { DAY_MILLIS } from "../../schema/internal/time.js"
import { type Client, CLIENTS, DAYS } from "./company.js"

export interface Call {
  readonly client: Client
  readonly at: number
  readonly outline: Outline
  readonly outputTokens: number
  readonly endsInToolCall: boolean
  readonly isLast: boolean
}

const SEED = 1

/** From Sunday on, as a share of the busiest day. */
const WEEK = [0.2, 0.9, 1, 1, 0.95, 0.8, 0.25]

/** The traffic of the first day, as a share of today's. */
const GROWN_FROM = 0.55

const TOOLS = 3
const AGENT_PAUSE_SECONDS = 70

/** Park and Miller's generator. Effect's `Random` would make an effect of each draw. */
const seeded = (state: number) => (): number => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647

type Draw = ReturnType<typeof seeded>

/** Within 40% of the mean. */
const around = (mean: number, draw: Draw): number => Math.round(mean * (0.6 + 0.8 * draw()))

const block = (path: string, section: Block["section"], digest: string, tokens: number): Block => ({
  path,
  section,
  kind: section === "tools" ? "tool" : "text",
  digest,
  size: 4 * tokens,
  tokens
})

/** What comes before a conversation's messages. It is too short to be cached by itself. */
const openingOf = ({ id, turns, fault }: Client, turn: number, at: number): ReadonlyArray<Block> => {
  const shift = fault === "reorderedTools" ? turn >> 1 : 0
  const tool = (index: number) => block(`tools[${index}]`, "tools", `${id} tool ${(index + shift) % TOOLS}`, 80)
  const system = block("system[0]", "system", fault === "clockInPrompt" ? `${id} at ${at}` : id, 200)
  return turns > 1 ? [...Arr.makeBy(TOOLS, tool), system] : []
}

export const sentTo = (route: string): Pick<Outline, "protocol" | "provider" | "model"> => {
  const [provider, model] = route.split("/") as [string, string]
  return { protocol: provider === "anthropic" ? provider : "openai-responses", provider, model }
}

function* conversation(client: Client, start: number, draw: Draw): Iterable<Call> {
  const { id, tokens, fault, pauseSeconds } = client
  const [address, turns] = [sentTo(client.model), around(client.turns, draw)]
  const isMarked = address.protocol === "anthropic" && client.turns > 1 && fault !== "noCachePoints"
  const messages: Array<Block> = []
  const say = (count: number) =>
    messages.push(block(`messages[${messages.length}]`, "messages", `${id} ${start} ${messages.length}`, count))
  for (let turn = 0, at = start; turn < turns; turn++) {
    say(around(tokens[turn === 0 ? 0 : 1], draw))
    const blocks = [...openingOf(client, turn, at), ...messages]
    const outline: Outline = { version: 1, ...address, settings: {}, automaticPoint: isMarked || undefined, blocks }
    const [outputTokens, isLast] = [around(tokens[2], draw), turn === turns - 1]
    yield { client, at, outline, outputTokens, isLast, endsInToolCall: !isLast && pauseSeconds === undefined }
    say(outputTokens)
    at += around(1000 * (pauseSeconds ?? AGENT_PAUSE_SECONDS), draw)
  }
}

const midnightOf = (time: number): number => Math.floor(time / DAY_MILLIS) * DAY_MILLIS

/** The start of the UTC day on which the client got its key. */
export const firstDayOf = ({ days = DAYS }: Client, now: number): number => midnightOf(now) - days * DAY_MILLIS

/** In the order of time. A later time of the same day gives the same calls, and some more. */
export const callsUntil = (now: number): ReadonlyArray<Call> => {
  const draw = seeded(SEED)
  const calls: Array<Call> = []
  for (const client of CLIENTS) {
    let due = draw()
    for (let day = firstDayOf(client, now); day < now; day += DAY_MILLIS) {
      const growth = 1 - ((1 - GROWN_FROM) * (midnightOf(now) - day)) / (DAYS * DAY_MILLIS)
      due += client.daily * growth * WEEK[new Date(day).getUTCDay()]!
      for (; due >= 1; due--) calls.push(...conversation(client, day + Math.floor(draw() * DAY_MILLIS), draw))
    }
  }
  return calls.filter(({ at }) => at < now).sort((a, b) => a.at - b.at)
}
