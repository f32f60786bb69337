import { expect, it } from "@effect/vitest"
import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js"
import { Effect } from "effect"
import { Mcp } from "../../../src/index.js"
import { httpServer, opened, text } from "./kit.js"

const image = { type: "image" as const, data: "AAAA", mimeType: "image/png" }
const file = (mediaType: string) => ({ type: "file", mediaType, url: `data:${mediaType};base64,AAAA` })
const LONG = '{"id":1234567890123456789}'

const cases: Record<string, readonly [CallToolResult, object]> = {
  texts: [{ content: [text("a"), text("b")] }, { content: "a\nb" }],
  nothing: [{ content: [] }, { content: "" }],
  media: [
    { content: [text("a"), image, { type: "audio", data: "AAAA", mimeType: "audio/wav" }] },
    { content: "a", files: [file("image/png"), file("audio/wav")] }
  ],
  resources: [
    {
      content: [
        { type: "resource", resource: { uri: "a:1", text: "one" } },
        { type: "resource", resource: { uri: "a:2", blob: btoa("two"), mimeType: "text/plain; charset=utf-8" } },
        { type: "resource", resource: { uri: "a:3", blob: "AAAA", mimeType: "application/pdf" } },
        { type: "resource_link", uri: "a:4", name: "four", description: "A log" }
      ]
    },
    {
      content: "Resource a:1:\none\nResource a:2:\ntwo\nResource a:3:\nResource a:4 (four, A log)",
      files: [file("application/pdf")]
    }
  ],
  "a structure and its copy": [
    { content: [text('{ "b": 2, "a": 1 }'), image], structuredContent: { a: 1, b: 2 } },
    { content: { a: 1, b: 2 }, files: [file("image/png")] }
  ],
  "a structure and a summary": [
    { content: [text("One row.")], structuredContent: { rows: [1] } },
    { content: 'One row.\n{"rows":[1]}' }
  ],
  "a wrapped text": [{ content: [text("a\nb")], structuredContent: { content: "a\nb" } }, { content: "a\nb" }],
  "a wrapped list": [{ content: [text("a"), text("2")], structuredContent: { result: ["a", 2] } }, { content: "a\n2" }],
  "a long number": [{ content: [text(LONG)], structuredContent: JSON.parse(LONG) }, { content: LONG }],
  "an error": [
    { content: [text("No such file.")], isError: true },
    { content: "No such file.", isError: true }
  ],
  "an empty error": [
    { content: [], isError: true },
    { content: "The call failed, and the server gave no reason.", isError: true }
  ]
}

it.scoped("each kind of result reaches the model whole, and once", () =>
  Effect.gen(function* () {
    const { url, behaviour } = yield* httpServer()
    const run = yield* opened(yield* Mcp.http({ url }))
    for (const [name, [given, expected]] of Object.entries(cases)) {
      behaviour.call = () => given
      const { content, files, isError } = yield* run.call("read")
      expect({ content, files, isError: isError || undefined }, name).toEqual(expected)
    }
  })
)
