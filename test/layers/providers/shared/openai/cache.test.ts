import { describe, expect, it } from "vitest"
import { Message, type ModelSettings, Part } from "../../../../../src/index.js"
import {
  bodyOf,
  call,
  CLAUDE,
  GPT,
  hour,
  image,
  marksOf,
  type Model,
  overChat,
  pdf,
  point,
  reasonFor,
  rejection,
  type Request,
  ROUTED_CLAUDE,
  send,
  withOptions
} from "../../../../support/sending.js"

const BREAKPOINT = { mode: "explicit" }
const EXPLICIT = { mode: "explicit", ttl: "30m" } as const
const oneMark = { messages: [Message.user("a", point, "b")] }
const sixMarks = Message.user(...[..."abcdef"].flatMap((text) => [text, point]))
const inSession = (sessionId: string) => ({ context: { sessionId } })

describe.each([
  {
    protocol: "openai-chat",
    own: "openAiChat",
    other: "openAiResponses",
    list: "messages",
    types: ["text", "image_url", "file"]
  },
  {
    protocol: "openai-responses",
    own: "openAiResponses",
    other: "openAiChat",
    list: "input",
    types: ["input_text", "input_image", "input_file"]
  }
] as const)("caching over $protocol", ({ protocol, own, other, list, types }) => {
  const named = (id: string) => ({ id, protocol })
  const gpt = named(GPT)
  const earlier = named("openai/gpt-5.5")
  const typed = (fields: ModelSettings.ModelSettings["openAiChat"]) => ({ settings: { [own]: fields } })
  const keyOf = async (model: Model, request: Request) => (await bodyOf(model, request)).prompt_cache_key

  describe("on GPT-5.6 and later", () => {
    it("puts a breakpoint on text, an image and a file, and adds no options", async () => {
      const body = await bodyOf(gpt, { messages: [Message.user("a", point, image, point, pdf, point)] })
      expect(body[list][0].content).toMatchObject(types.map((type) => ({ type, prompt_cache_breakpoint: BREAKPOINT })))
      expect(body).not.toHaveProperty("prompt_cache_options")
    })

    it("marks a system prompt and a tool result, and sets no cap", async () => {
      const result = Message.tool(Part.toolResult(call("c1"), "found"), point)
      const messages = [Message.system("rules", point), sixMarks, Message.assistant(call("c1")), result]
      expect(marksOf(await bodyOf(gpt, { messages }))).toEqual(["rules", ..."abcdef", "found"])
    })

    it.each([
      ["cachePointFirst", { messages: [Message.user(point, "a")] }],
      ["perPointTtl", { messages: [Message.user("a", hour)] }],
      ["perPointTtl", { messages: [Message.user("a", Part.cachePoint({ ttl: "5m" }))] }],
      ["invalidCacheOptions", { extraBody: { prompt_cache_options: { ttl: "24h" } } }],
      ["invalidCacheOptions", { extraBody: { prompt_cache_options: { mode: "always" } } }]
    ])("rejects as %s (case %#)", async (reason, request) => expect(await reasonFor(gpt, request)).toBe(reason))

    it.each([EXPLICIT, { mode: "implicit" } as const])(
      "sends the options %j as they are",
      async (promptCacheOptions) => {
        expect((await bodyOf(gpt, typed({ promptCacheOptions }))).prompt_cache_options).toEqual(promptCacheOptions)
      }
    )

    it.each([
      typed({ promptCacheOptions: EXPLICIT, promptCacheRetention: "24h" }),
      { ...typed({ promptCacheOptions: EXPLICIT }), extraBody: { prompt_cache_retention: "24h" } },
      { extraBody: { prompt_cache_options: EXPLICIT }, metadata: { "heddle.prompt_cache_retention": "24h" } }
    ])("sends retention beside options (case %#)", async (request) => {
      expect(await bodyOf(gpt, request)).toMatchObject({
        prompt_cache_options: EXPLICIT,
        prompt_cache_retention: "24h"
      })
    })

    it("asks for 12 hours for the whole request on Responses alone", async () => {
      const request = typed({ promptCacheOptions: { ttl: "12h" } })
      if (protocol === "openai-chat") expect(await reasonFor(gpt, request)).toBe("invalidCacheOptions")
      else expect((await bodyOf(gpt, request)).prompt_cache_options).toEqual({ ttl: "12h" })
    })

    it.each(["30m", "12h"] as const)("gives a point its own lifetime of %s", async (ttl) => {
      const body = await bodyOf(gpt, { messages: [Message.user("a", Part.cachePoint({ ttl }), "b")] })
      expect(body[list][0].content[0].prompt_cache_breakpoint).toEqual({ mode: "explicit", ttl })
    })

    it("passes retention on, until GPT-6 refuses it", async () => {
      const request = typed({ promptCacheRetention: "24h" })
      expect((await bodyOf(gpt, request)).prompt_cache_retention).toBe("24h")
      const { body, notes } = await send(named("openai/gpt-6-sol"), request)
      expect([body.prompt_cache_retention, notes]).toEqual([undefined, ["settingDropped promptCacheRetention"]])
    })

    it.each([
      ["gpt-6.3-astra", true],
      ["gpt-5.6-unheard-of", true],
      [" openrouter:openai/GPT-5-6 ", true],
      ["openai/gpt-5.6:nitro", true],
      ["gpt-5.60", false],
      ["gpt-5.5", false]
    ])("knows whether %j takes breakpoints", async (name, takes) => {
      expect(marksOf(await bodyOf(named(`openai/${name}`), oneMark))).toEqual(takes ? ["a"] : [])
    })

    it("lets the caller's profile decide before the name", async () => {
      const marks = async (model: Model, cacheBreakpoints: boolean) =>
        marksOf(await bodyOf(withOptions(model, { profile: { cacheBreakpoints } }), oneMark))
      expect([await marks(gpt, false), await marks(named("openai/my-tune"), true)]).toEqual([[], ["a"]])
    })
  })

  describe("on earlier models", () => {
    it("removes points wherever they stand, and says so", async () => {
      const { raw, notes } = await send(earlier, { messages: [Message.user(point), Message.user(point, "a", hour)] })
      expect(raw).toBe((await send(earlier, { messages: [Message.user("a")] })).raw)
      const dropped = "cachePointDropped unsupported"
      expect(notes).toEqual([dropped, dropped, dropped, "historyRepaired emptyMessage"])
    })

    it.each([typed({ promptCacheOptions: EXPLICIT }), { extraBody: { prompt_cache_options: {} } }])(
      "rejects %j by the model's name",
      async (request) => {
        const { reason, message } = await rejection(earlier, request)
        expect([reason, message]).toEqual(["cacheOptionsUnsupported", expect.stringContaining("gpt-5.5")])
      }
    )
  })

  describe("the cache key", () => {
    it.each([
      ["session-1", "hd_session-1"],
      [" a_b.c ", "hd_a_b.c"],
      ["x".repeat(61), `hd_${"x".repeat(61)}`],
      ["a b", "hd_c8687a08aa5d6ed2044328fa6a697ab8e96dc34291e8c2034ae8c38e6fcc6"],
      [" ", undefined]
    ])("of the session %j is %s", async (sessionId, key) => expect(await keyOf(gpt, inSession(sessionId))).toBe(key))

    it("keeps long ids with one beginning apart, within 64 characters", async () => {
      const keys = await Promise.all(["1", "2"].map((end) => keyOf(gpt, inSession("x".repeat(61) + end))))
      expect(keys.map((key) => key.length)).toEqual([64, 64])
      expect(keys[0]).not.toBe(keys[1])
    })

    it.each([
      ...["gpt-4o", "gpt-9", "chatgpt-4o-latest", "o1", "o3", "o4-mini"].map(
        (name) => [`openai/${name}`, "hd_s"] as const
      ),
      ...["xai/grok-4.5", "deepseek/deepseek-chat", "openai/omni"].map((id) => [id, undefined] as const)
    ])("derived for %s is %s, and an explicit one is sent", async (id, key) => {
      expect(await keyOf(named(id), inSession("s"))).toBe(key)
      expect(await keyOf(named(id), { ...inSession("s"), ...typed({ promptCacheKey: "my key" }) })).toBe("my key")
    })

    it.each([
      ["prompt_cache_key", "promptCacheKey"],
      ["prompt_cache_retention", "promptCacheRetention"]
    ])("takes %s from the strongest source", async (field, option) => {
      const sources = ["request", "settings", "layer", "typed", "metadata"]
      for (const [at, strongest] of sources.entries()) {
        const from = (source: string, key = field) => (sources.indexOf(source) < at ? {} : { [key]: source })
        const body = await bodyOf(withOptions(earlier, { extraBody: from("layer") }), {
          ...inSession("s"),
          extraBody: from("request"),
          settings: { extraBody: from("settings"), [own]: from("typed", option) },
          metadata: { [`heddle.${field}`]: " metadata " }
        })
        expect(body[field]).toBe(strongest)
      }
    })

    it.each([
      { metadata: { "heddle.prompt_cache_key": " " } },
      { metadata: { "heddle.prompt_cache_key": 7 } },
      { settings: { [other]: { promptCacheKey: "other" } } },
      typed({ store: false })
    ])("is still derived beside %j", async (request) => {
      expect(await keyOf(gpt, { ...inSession("s"), ...request })).toBe("hd_s")
    })

    it("is removed by null in extraBody, as the other cache fields are", async () => {
      const { raw } = await send(earlier, {
        ...inSession("s"),
        ...typed({ promptCacheOptions: EXPLICIT }),
        metadata: { "heddle.prompt_cache_retention": "24h" },
        extraBody: { prompt_cache_key: null, prompt_cache_retention: null, prompt_cache_options: null }
      })
      expect(raw).not.toContain("prompt_cache")
    })
  })

  it("ignores Anthropic's options, as Anthropic ignores these", async () => {
    expect((await send(gpt, { settings: { anthropicCache: true } })).raw).not.toContain("cache")
    expect((await send(CLAUDE, { ...inSession("s"), ...typed({ promptCacheKey: "k" }) })).raw).not.toContain("cache")
  })
})

describe("a point on what the model wrote", () => {
  const messages = [Message.user("Hi"), Message.assistant("said", point), Message.user("More")]

  it("is sent over Chat, and reported as dropped over Responses, which has no field for it", async () => {
    expect(marksOf(await bodyOf(overChat(GPT), { messages }))).toEqual(["said"])
    const { body, notes } = await send(GPT, { messages })
    expect([marksOf(body), notes]).toEqual([[], ["cachePointDropped unsupported"]])
  })
})

describe("caching at OpenRouter", () => {
  it("gives GPT-5.6 its breakpoints and its key", async () => {
    const body = await bodyOf("openrouter/openai/gpt-5.6", { ...oneMark, ...inSession("s") })
    expect([body.messages[0].content[0].prompt_cache_breakpoint, body.prompt_cache_key]).toEqual([BREAKPOINT, "hd_s"])
  })

  it("gives Claude cache_control, with a lifetime only where one is given", async () => {
    const body = await bodyOf(ROUTED_CLAUDE, { messages: [Message.user("a", hour, "b", point)] })
    expect(body.messages[0].content).toEqual([
      { type: "text", text: "a", cache_control: { type: "ephemeral", ttl: "1h" } },
      { type: "text", text: "b", cache_control: { type: "ephemeral" } }
    ])
  })

  it("moves a point from an image back to the text before it", async () => {
    const { body, notes } = await send(ROUTED_CLAUDE, { messages: [Message.user("a", image, point)] })
    expect([marksOf(body), notes]).toEqual([["a"], ["cachePointMoved"]])
  })

  it("holds Claude to its four slots and its order of lifetimes", async () => {
    const { body, notes } = await send(ROUTED_CLAUDE, { messages: [Message.system("rules", point), sixMarks] })
    expect([marksOf(body), notes]).toEqual([["rules", ..."def"], Array(3).fill("cachePointDropped limit")])
    const { reason, message } = await rejection(ROUTED_CLAUDE, { messages: [Message.user("a", point, "b", hour)] })
    expect([reason, message]).toEqual(["cacheTtlOrder", expect.stringMatching(/parts\[3\].*parts\[1\]/)])
  })

  it("leaves the count to any other endpoint that takes cache_control", async () => {
    const gateway = { id: "vllm/any", profile: { cacheControlParts: true } }
    expect(marksOf(await bodyOf(gateway, { messages: [sixMarks] }))).toEqual([..."abcdef"])
  })

  it("removes points for a model that is not known to cache", async () => {
    const { body, notes } = await send("openrouter/acme/unknown", oneMark)
    expect([marksOf(body), notes]).toEqual([[], ["cachePointDropped unsupported"]])
  })
})
