// Some servers parse what the model wrote, and fail the request when they cannot.
import { anyOf, type Complaint, isNamed, openingOf } from "./complaint.js"

/** Groq's, and last that of Cerebras. */
const NAMES = ["tool_use_failed", "json_validate_failed", "output_parse_failed", "parser_error"]

/** What follows one of these is the model's output. */
const BEFORE_OUTPUT = anyOf(
  // Groq's body as text, as a proxy passes it on.
  `failed_generation(?=\\\\*["']: ?\\\\*["'])`,
  // Ollama.
  "error parsing tool call",
  // llama.cpp, also inside LM Studio.
  "failed to parse input at pos \\d+",
  "failed to parse tool call arguments as JSON",
  "invalid diff: now finding less tool calls",
  // vLLM with gpt-oss.
  "unexpected tokens remaining in message header"
)

/** Bedrock's, OpenAI's and llama.cpp's. */
const WORDINGS = /model produced (invalid sequence|invalid content|output that does not match)/i

export const isMalformedOutput = (complaint: Complaint): boolean =>
  complaint.quotesOutput || isNamed(complaint, NAMES) || WORDINGS.test(openingOf(complaint))

/** The model's output is as private as the prompt, so a message ends where it starts to quote it. */
export const withoutOutput = (complaint: Complaint): Complaint => {
  const found = BEFORE_OUTPUT.exec(complaint.message ?? "")
  return found === null
    ? complaint
    : { ...complaint, message: found.input.slice(0, found.index + found[0].length), quotesOutput: true }
}
