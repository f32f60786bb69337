import { readFileSync } from "node:fs"
import { sharedPath } from "../support/shared.js"

// oxlint-disable-next-line typescript/no-explicit-any -- these checks reach into bodies of every shape
export type Wire = any

/** What the vendor's own SDK makes of a reply. */
export interface Success {
  readonly text: string
  readonly thinking: string
  readonly toolCalls: ReadonlyArray<{ readonly id: string | null; readonly name: string; readonly args: unknown }>
  readonly providerFinishReason: string | null
  readonly usage: Record<string, number> | null
  readonly reportedCost: number | null
  readonly model: string | null
}

export interface Failure {
  readonly error: { readonly status: number; readonly type: string | null; readonly messageIncludes: string }
}

export interface Exchange {
  readonly id: string
  readonly vendor: string
  readonly conversation: string
  readonly turn: number
  readonly stream: boolean
  readonly request: { readonly path: string; readonly body: Wire } | null
  readonly response: {
    readonly status: number
    readonly headers: Record<string, string>
    readonly body?: string
    readonly bodyBase64?: string
  }
  readonly expected: Success | Failure
}

/** The SDKs leave an opening think block in the text, where heddle reads it as reasoning. */
const withThinkingApart = (exchange: Exchange): Exchange => {
  const expected = successOf(exchange)
  const [, thinking, text = ""] = /^\s*<think>(.*?)(?:<\/think>\s*(.*))?$/s.exec(expected?.text ?? "") ?? []
  return expected && thinking !== undefined ? { ...exchange, expected: { ...expected, thinking, text } } : exchange
}

export const readExchanges = (protocol: string): ReadonlyArray<Exchange> =>
  readFileSync(sharedPath(`corpus/${protocol}.jsonl`), "utf8")
    .trim()
    .split("\n")
    .map((line) => withThinkingApart(JSON.parse(line)))

export const bytesOf = ({ response: { body = "", bodyBase64 } }: Exchange): Buffer =>
  bodyBase64 === undefined ? Buffer.from(body) : Buffer.from(bodyBase64, "base64")

export const successOf = ({ expected }: Exchange): Success | undefined => ("error" in expected ? undefined : expected)
