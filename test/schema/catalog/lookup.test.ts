import { assert, describe, it } from "@effect/vitest"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { embeddedSnapshot } from "../../../src/schema/catalog/embedded.js"
import { findModel, findOffering, resolveProfile } from "../../../src/schema/catalog/lookup.js"
import { makeSnapshot } from "../../../src/schema/catalog/offering.js"
import { ModelProfile, type Protocol } from "../../../src/schema/ModelProfile.js"

const found = (provider: string, name: string) => findOffering(embeddedSnapshot, provider, name)?.providerModel

describe("findOffering", () => {
  it.each([
    "gpt-5.6",
    "gpt-5-6",
    "gpt-5-6-sol",
    "gpt-5.6-sol-ultra",
    "gpt-5-6-sol-ultra",
    " GPT-5.6 ",
    "openrouter:openai/GPT-5-6",
    "openai/gpt-5.6:nitro",
    "gpt-5.6-sol-20260710",
    "gpt-5.6-2026-07-10"
  ])("takes %j for Sol", (name) => assert.strictEqual(found("openai", name), "gpt-5.6-sol"))

  it.each([
    ["openai", "gpt-5-6-terra", "gpt-5.6-terra"],
    ["openai", "gpt-5-6-luna", "gpt-5.6-luna"],
    ["anthropic", "claude-sonnet-4-5-20250929", "claude-sonnet-4-5"],
    ["anthropic", "claude-3-5-sonnet-20241022", "claude-3-5-sonnet"],
    ["anthropic", "claude-3-5-sonnet-latest", "claude-3-5-sonnet"],
    ["openrouter", "anthropic/claude-opus-4-8", "anthropic/claude-opus-4.8"],
    ["deepseek", "deepseek-chat", "deepseek-chat"],
    ["bedrock", "us.amazon.nova-pro-v1:0", "us.amazon.nova-pro-v1:0"]
  ])("at %s takes %s for %s", (provider, name, expected) => assert.strictEqual(found(provider, name), expected))

  it.each([
    ["anthropic", "claude-opus-5-7"],
    ["anthropic", "claude-opus-5-fast"],
    ["anthropic", "claude-opus-5-20261399"],
    ["anthropic", "claude-opus-5-2026-0801"],
    ["anthropic", "claude-opus-5-20260801-20260801"],
    ["anthropic", "gpt-5.6"],
    ["bedrock", "acme.unknown-v1:0"],
    ["openrouter", "acme/unknown:tee"],
    ["openai", "constructor"],
    ["openai", ""]
  ])("at %s finds nothing for %j", (provider, name) => assert.isUndefined(found(provider, name)))

  it("finds every offering by its own name", () => {
    for (const offering of embeddedSnapshot.offerings)
      assert.strictEqual(findOffering(embeddedSnapshot, offering.provider, offering.providerModel), offering)
  })

  it("finds a dated offering by its name without the date, but not by another date", () => {
    const dated = Either.getOrThrow(makeSnapshot([{ provider: "a", providerModel: "m-20260101", model: "a/m" }]))
    assert.isDefined(findOffering(dated, "a", "m"))
    assert.isUndefined(findOffering(dated, "a", "m-20260202"))
  })
})

describe("findModel", () => {
  it.each([
    ["claude-opus-4-8", "anthropic", 1_000_000],
    [" claude-opus-4-8-20260801 ", "anthropic", 1_000_000],
    ["claude-haiku-4-5", "anthropic", 200_000],
    ["anthropic/claude-sonnet-4.5", "anthropic", 200_000],
    ["gpt-5.6", "openai", 1_050_000],
    ["x-ai/grok-4.5", "xai", 500_000],
    ["us.amazon.nova-pro-v1:0", "bedrock", 300_000]
  ])("finds %j at %s", (id, provider, contextWindow) => {
    assert.include(findModel(embeddedSnapshot, id), { provider, contextWindow })
  })

  it.each(["claude-opus", "claude", "router/private-claude", "test", ""])("finds nothing for %j", (id) => {
    assert.isUndefined(findModel(embeddedSnapshot, id))
  })

  it("prefers the maker to a reseller that is listed before it", () => {
    const rows = ["reseller", "acme"].map((provider) => ({ provider, providerModel: "m", model: "acme/m" }))
    assert.strictEqual(findModel(Either.getOrThrow(makeSnapshot(rows)), "m")?.provider, "acme")
  })
})

describe("resolveProfile", () => {
  const profile = (providerName: string, modelName: string, protocol: Protocol = "openai-chat") =>
    resolveProfile(embeddedSnapshot, { providerName, modelName, protocol })

  it("gives the offering's capabilities and nothing else of it, with the protocol asked for", () => {
    const sol = profile("openai", "gpt-5.6")
    assert.include(sol, { protocol: "openai-chat", contextWindow: 1_050_000, cacheBreakpoints: true })
    assert.deepStrictEqual(Schema.decodeSync(ModelProfile)(sol), sol)
  })

  it.each([
    ["gpt-5.6-nova", true, true],
    ["proxy/GPT-5-6-nova", true, true],
    ["gpt-5.60", false, true],
    ["chatgpt-4o-latest", false, true],
    ["o4-mini", false, true],
    ["tiny", false, false],
    ["grok-4.5", false, false],
    ["deepseek-chat", false, false]
  ])("guesses only the caching of %s, which OpenAI does not list", (name, cacheBreakpoints, derivesCacheKey) => {
    assert.deepStrictEqual(profile("openai", name), { protocol: "openai-chat", cacheBreakpoints, derivesCacheKey })
  })

  it("knows that a later GPT takes breakpoints behind a provider that it has never heard of", () => {
    assert.isTrue(profile("proxy", "gpt-6.2-sol").cacheBreakpoints)
  })

  it("lets the catalog overrule a name", () => {
    const row = { provider: "a", providerModel: "gpt-5.6", model: "a/b", cacheBreakpoints: false }
    const query = { providerName: "a", modelName: "gpt-5.6", protocol: "openai-chat" } as const
    assert.isFalse(resolveProfile(Either.getOrThrow(makeSnapshot([row])), query).cacheBreakpoints)
  })

  it("guesses nothing on other protocols", () => {
    assert.deepStrictEqual(profile("anthropic", "gpt-5.6", "anthropic"), { protocol: "anthropic" })
  })

  it("gives Codex the capabilities of OpenAI's model, without a derived key", () => {
    assert.deepStrictEqual(profile("codex", "gpt-5.6"), { ...profile("openai", "gpt-5.6"), derivesCacheKey: false })
    assert.isFalse(profile("codex", "gpt-9").derivesCacheKey)
  })

  it("marks parts at OpenRouter where a model caches and has no breakpoints of its own", () => {
    const names = [
      "anthropic/claude-sonnet-5.5",
      "anthropic/claude-sonnet-5.6",
      "openai/gpt-5.6",
      "cohere/command-a",
      "a/b"
    ]
    const marksParts = names.map((name) => profile("openrouter", name).cacheControlParts === true)
    assert.deepStrictEqual(marksParts, [true, true, false, false, false])
    assert.isTrue(profile("openrouter", "openai/gpt-5.6").cacheBreakpoints)
  })
})
