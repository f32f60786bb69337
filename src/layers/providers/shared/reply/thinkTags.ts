// A server with no reasoning parser leaves an open model's reasoning at the start of the text, between these tags.
import type { JsonObject } from "../../../../schema/internal/json.js"
import { textOf } from "../../../../schema/internal/wire.js"
import type * as Part from "../../../../schema/Part.js"

const OPEN = "<think>"
const CLOSE = "</think>"
/** Without an opening tag, the closing tag counts only on a line of its own. Elsewhere the text may just mention it. */
const CLOSING_LINE = `\n${CLOSE}\n`

/**
 * A chat template may write the opening tag into the prompt, so that the reply has only the closing one. To find it,
 * text must wait, which is worth it in a stream only if the model always reasons.
 */
export const waitsForClosingTag = (modelName: string, stream: boolean): boolean =>
  !stream || /thinking|qwq|deepseek-r1/i.test(modelName)

/** Says in a thinking part's `providerData` that it came in tags. `gap` is the white space that followed them. */
export const taggedData = (gap: string): JsonObject => ({ field: OPEN, gap })

/** Reasoning as the text that it came in, if it came in tags. Chat templates look for it there. */
export const taggedText = ({ text, providerData }: Part.Thinking, protocol: string): string | undefined => {
  const own = providerData?.[protocol]
  return own?.field === OPEN ? OPEN + text + CLOSE + (textOf(own.gap) ?? "") : undefined
}

interface ThinkSink {
  readonly begin: () => void
  readonly think: (text: string) => void
  readonly end: () => void
  readonly gap: (space: string) => void
  /** The first of the answer. Nothing that follows needs splitting. */
  readonly answer: (text: string) => void
}

/** Splits an opening block from the answer, holding back only what may yet turn out to be a tag. */
export class ThinkSplitter {
  phase: "before" | "unopened" | "inside" | "after" | "answer" = "before"
  /** All that came before the answer. */
  head = ""
  #held = ""

  constructor(
    private readonly sink: ThinkSink,
    private readonly waits: boolean
  ) {}

  get isUndecided(): boolean {
    return this.phase === "before" || this.phase === "unopened"
  }

  push(piece: string): void {
    this.head += piece
    const text = this.#held + piece
    this.#held = ""
    if (this.phase === "before") this.#before(text.trimStart())
    else if (this.phase === "unopened") this.#unopened(text)
    else if (this.phase === "inside") this.#inside(text)
    else this.#after(text)
  }

  /** No more text comes, so what is held is no tag. */
  flush(): void {
    if (this.isUndecided) return this.#answer(this.head)
    this.sink.think(this.#held)
    this.#held = ""
  }

  #before(text: string): void {
    if (text.startsWith(OPEN)) this.#begin(text.slice(OPEN.length))
    else if (OPEN.startsWith(text)) this.#held = text
    else if (this.waits) this.#unopened(this.head)
    else this.#answer(this.head)
  }

  #unopened(text: string): void {
    this.phase = "unopened"
    if (!text.includes(CLOSING_LINE)) return void (this.#held = text.slice(-CLOSING_LINE.length))
    const before = this.head.slice(0, this.head.indexOf(CLOSING_LINE))
    this.#held = ""
    if (before.includes(OPEN) || before.includes(CLOSE)) this.#answer(this.head)
    else this.#begin(this.head)
  }

  #begin(text: string): void {
    this.phase = "inside"
    this.sink.begin()
    this.#inside(text)
  }

  #inside(text: string): void {
    const close = text.indexOf(CLOSE)
    if (close < 0) {
      const last = text.lastIndexOf("<")
      const sure = last >= 0 && CLOSE.startsWith(text.slice(last)) ? last : text.length
      this.#held = text.slice(sure)
      return this.sink.think(text.slice(0, sure))
    }
    this.phase = "after"
    this.sink.think(text.slice(0, close))
    this.sink.end()
    this.#after(text.slice(close + CLOSE.length))
  }

  #after(text: string): void {
    const answer = text.trimStart()
    this.sink.gap(text.slice(0, text.length - answer.length))
    if (answer !== "") this.#answer(answer)
  }

  #answer(text: string): void {
    this.phase = "answer"
    this.head = this.head.slice(0, this.head.length - text.length)
    this.sink.answer(text)
  }
}

/** The two sides of a whole text. */
export const splitThinking = (text: string): { thinking: string; answer: string } => {
  const sides = { thinking: "", answer: "" }
  const splitter = new ThinkSplitter(
    {
      begin: () => {},
      think: (piece) => (sides.thinking += piece),
      end: () => {},
      gap: () => {},
      answer: (piece) => (sides.answer = piece)
    },
    true
  )
  splitter.push(text)
  splitter.flush()
  return sides
}
