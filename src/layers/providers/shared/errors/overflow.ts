import { anyOf, type Complaint, openingOf } from "./complaint.js"

const NAMED = /context_length_exceeded|exceed_context_size|context_window_exceeded/i

const WORDINGS = anyOf(
  "(prompt|input) (\\(\\d+ tokens\\) )?(is )?too (long|large)",
  "(exceed\\w*|(longer|greater) than) .{0,40}(context (window|length|size|limit)|maximum model length)",
  "(maximum|max) (context|prompt|input) (length|window)",
  "context (window|length|size) .{0,20}exceed",
  "(prompt|input) (length|tokens|token count) .{0,40}(exceed|supports up to)",
  "reduce the length of the messages",
  // Bedrock.
  "too many (input tokens|total text bytes)",
  // TGI and Together.
  "`inputs` (tokens \\+ `max_new_tokens` must be|must have less than)",
  // LM Studio.
  "loaded with context length of only",
  "reached context length of \\d+",
  // Qwen, Kimi and Z.ai.
  "range of input length should be",
  "exceeded model token limit",
  "prompt exceeds max length"
)

/** Older vLLM gives the reply what the prompt leaves of the window, and then refuses its own negative number. */
const NO_ROOM_LEFT = /max_tokens must be at least 1, got -\d/

const RATE = /rate limit|tokens per (min|hour|day)/i

const WINDOW = /context length (?:is|of) (?:only )?(\d+)|must be <= (\d+)|context limit: \d+ \+ \d+ > (\d+)/
const INPUT = /(\d+) (?:in the messages|in your prompt|of text input|input tokens|`inputs` tokens)|limit: (\d+) \+/
const OUTPUT = /(\d+) (?:(?:in|for) the (?:completion|output)|output tokens|`max_new_tokens`)|(?:large:|\d \+) (\d+)/

/** `NaN` where the text gives none. */
const countIn = (text: string, pattern: RegExp): number => Number(pattern.exec(text)?.slice(1).join("") ?? NaN)

/** Servers use the same words when the limit on the reply fills the window alone. No shorter input would help then. */
const blamesMaxTokens = (text: string): boolean => {
  if (/max_(\w+_)?tokens/.test(text) && !/input|prompt|messages/i.test(text)) return true
  const window = countIn(text, WINDOW)
  return countIn(text, OUTPUT) >= window && countIn(text, INPUT) < window
}

/** Whether the input did not fit the model's window, alone or together with room for the reply. */
export const isContextOverflow = (complaint: Complaint): boolean => {
  const text = openingOf(complaint)
  if (NO_ROOM_LEFT.test(text)) return true
  const saysSo = NAMED.test(`${complaint.type} ${complaint.code} ${text}`) || (WORDINGS.test(text) && !RATE.test(text))
  return saysSo && !blamesMaxTokens(text)
}
