import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec"

/** One way into heddle. Each makes its client once, as its module loads. */
export interface Way {
  readonly request: (prompt: string, signal?: AbortSignal) => Promise<string>
  readonly stream: (prompt: string, onText: (text: string) => void, signal?: AbortSignal) => Promise<void>
  readonly agent: (prompt: string) => Promise<unknown>
  /** A request to a port on which nothing listens. */
  readonly unreachable: () => Promise<unknown>
  /** Features whose optional packages are not installed. */
  readonly lacking: ReadonlyArray<() => Promise<unknown>>
}

export const model = "anthropic/claude-sonnet-5-6"
export const options = { apiKey: process.env.DUMMY_KEY!, baseUrl: process.env.PROVIDER_URL!, maxRetries: 0 }
export const unreachable = { ...options, baseUrl: process.env.CLOSED_URL! }

interface Text {
  readonly text: string
}

const jsonSchema = () => ({ type: "object", properties: { text: { type: "string" } }, required: ["text"] })
const validate = (value: unknown) => ({ value: value as Text })

/** The apps have no schema library, as those are optional. */
export const Text: StandardSchemaV1<Text> & StandardJSONSchemaV1<Text> = {
  "~standard": { version: 1, vendor: "app", validate, jsonSchema: { input: jsonSchema, output: jsonSchema } }
}

export const ValibotText: StandardSchemaV1<Text> = { "~standard": { version: 1, vendor: "valibot", validate } }
