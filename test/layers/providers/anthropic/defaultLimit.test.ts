import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { replyTo } from "../../../support/outcomes.js"
import { anthropic, type Options } from "../../../support/provider.js"

const thinking = { mode: "enabled", budgetTokens: 5000 }

it.effect.each<[string, Options, string, number | undefined]>([
  ["the default limit", {}, "max_tokens", 4096],
  ["the default limit above a thinking budget", { settings: { thinking } }, "max_tokens", 9096],
  ["the caller's limit", { settings: { maxTokens: 4096 } }, "max_tokens", undefined],
  ["a limit in extraBody", { extraBody: { max_tokens: 50 } }, "max_tokens", undefined],
  ["the model's own limit", { profile: { maxOutputTokens: 4096 } }, "max_tokens", undefined],
  ["a full window", {}, "model_context_window_exceeded", undefined],
  ["the end of its turn", {}, "end_turn", undefined]
])("a reply that stops at %s has a diagnostic only if heddle set the limit", ([, options, stop_reason, maxTokens]) =>
  Effect.gen(function* () {
    const { diagnostics } = yield* replyTo(anthropic, { ...anthropic.body(), stop_reason }, options)
    const notes = diagnostics.filter(({ kind }) => kind === "replyTruncated")
    expect(notes.map(({ data }) => data)).toEqual(maxTokens ? [{ maxTokens }] : [])
  })
)
