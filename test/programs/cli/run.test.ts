import { describe, expect, it } from "@effect/vitest"
import { Deferred, Effect, Fiber, Layer, Stream, TestClock } from "effect"
import { PassThrough, Readable } from "node:stream"
import { RequestGuard } from "../../../src/index.js"
import * as Scripted from "../../support/provider.js"
import { heddle, refused, type RunOptions } from "./harness.js"

const { anthropic, answers, chat, KEY, protocols, scriptedClient, sse, status, textFrames } = Scripted

const CLAUDE = "run -m anthropic/claude-sonnet-4-6 Hi"
const env = { ANTHROPIC_API_KEY: KEY }

const askClaude = (reply: Scripted.Step, surroundings: RunOptions = {}, line = CLAUDE) =>
  heddle(line, { http: scriptedClient(reply).layer, env, ...surroundings })

const systemError = (code: string) => Object.assign(new Error(`write ${code}`), { code })

describe("the prompt", () => {
  it.effect("goes to the simulator without -m, and stderr says so", () =>
    Effect.map(heddle("run Hello there"), (result) =>
      expect(result).toEqual({
        code: 0,
        stdout: "Simulated reply to: Hello there\n",
        stderr: expect.stringMatching(/^Offline: /)
      })
    )
  )

  it.effect.each([
    ["run Review", "a diff\n", "a diff\n\nReview"],
    ["run", "\ufeff  indented é\r\n", "  indented é"],
    ["run Hi", " \n", "Hi"]
  ] as const)("joins piped text and words: %j", ([line, stdin, prompt]) =>
    Effect.map(heddle(line, { stdin }), ({ stdout }) => expect(stdout).toBe(`Simulated reply to: ${prompt}\n`))
  )

  it.effect("must not be empty, binary or endless", () =>
    Effect.gen(function* () {
      const endless = new Readable({ read: () => void endless.push(Buffer.alloc(2 ** 20, "a")) })
      expect(yield* heddle("run")).toEqual(refused("The prompt is empty. Give it as arguments, or pipe it in."))
      expect(yield* heddle("run", { stdin: Buffer.from([0xff, 0xfe]) })).toEqual(
        refused("Standard input is not UTF-8 text. Convert it first, for example with iconv.")
      )
      expect(yield* heddle("run", { stdin: endless })).toEqual(
        refused("Standard input is larger than 8 MiB. Pipe in a part of it.")
      )
    })
  )

  it.effect("waits for a slow pipe, and says why", () =>
    Effect.gen(function* () {
      const stdin = new PassThrough()
      const reading = new Promise((resolve) => stdin.on("newListener", (name) => name === "readable" && resolve(name)))
      const running = yield* Effect.fork(heddle("run", { stdin }))
      yield* Effect.promise(() => reading)
      yield* TestClock.adjust("1 minute")
      stdin.end("late")
      const { stdout, stderr } = yield* Fiber.join(running)
      expect(stdout).toBe("Simulated reply to: late\n")
      expect(stderr).toMatch(/^Waiting for standard input/)
    })
  )
})

describe("the model", () => {
  it.effect("answers on stdout, with tokens and cost on stderr", () =>
    Effect.gen(function* () {
      const { sent, layer } = scriptedClient(sse(textFrames(anthropic, "Hel", "lo")))
      expect(yield* heddle(CLAUDE, { http: layer, env })).toEqual({
        code: 0,
        stdout: "Hello\n",
        stderr: "Tokens: 10 in, 5 out\nCost: $0.000105\n"
      })
      expect(sent).toMatchObject([{ headers: { "x-api-key": KEY }, body: { model: "claude-sonnet-4-6" } }])
    })
  )

  it.effect("--json prints text, usage and cost", () =>
    Effect.map(askClaude(answers(anthropic, "Hello"), {}, `${CLAUDE} --json`), ({ stdout }) =>
      expect(JSON.parse(stdout)).toEqual({
        text: "Hello",
        usage: expect.objectContaining({ inputTokens: 10, outputTokens: 5 }),
        cost: expect.objectContaining({ total: "0.000105" })
      })
    )
  )

  it.effect.each(protocols)("--protocol $name reaches a local server by its own model name, with no key", (protocol) =>
    Effect.gen(function* () {
      const { sent, layer } = scriptedClient(answers(protocol))
      const line = `run --protocol ${protocol.name} --base-url http://127.0.0.1:1/v1 -m acme/tiny Hi`
      expect(yield* heddle(line, { http: layer })).toMatchObject({ code: 0, stdout: "ok\n" })
      expect(sent).toMatchObject([{ url: expect.stringContaining("127.0.0.1:1/v1/"), body: { model: "acme/tiny" } }])
    })
  )

  it.effect.each([
    ["-m anthropic/x", "ANTHROPIC_API_KEY is not set. Set it to your anthropic API key."],
    [
      "-m antropic/x",
      'The vendor "antropic" is not known, so it needs --protocol and --base-url. Did you mean "anthropic"?'
    ],
    [
      "-m openai/x --base-url nowhere",
      "--base-url must be a full http or https URL, such as http://127.0.0.1:8080/v1."
    ],
    [
      "-m openai/x --base-url http://a:b@127.0.0.1",
      "--base-url holds credentials. Put the key in a variable, and name that with --api-key-env."
    ],
    ["-m x --protocol openai_chat", '--protocol openai_chat is not known. Did you mean "openai-chat"?'],
    ["--base-url http://127.0.0.1:1", "--base-url needs a model. Name it with -m."]
  ] as const)("is refused before any request: %j", ([options, message]) =>
    Effect.gen(function* () {
      const { sent, layer } = scriptedClient(answers(chat))
      expect(yield* heddle(`run ${options} Hi`, { http: layer })).toEqual(refused(message))
      expect(sent).toEqual([])
    })
  )
})

describe("a failed run", () => {
  it.effect("tells a provider's refusal in one line, without the key", () =>
    Effect.gen(function* () {
      const error = { type: "authentication_error", message: `Bad\nkey ${KEY}` }
      const { code, stderr } = yield* askClaude(status(401, { type: "error", error }))
      expect(code).toBe(1)
      expect(stderr).toMatch(/^heddle: The request failed \(authentication, HTTP 401.*: Bad key .*\n$/)
      expect(stderr).not.toContain(KEY)
    })
  )

  it.effect("keeps the text of a cut stream, but prints no JSON for it", () =>
    Effect.gen(function* () {
      const cut = sse([...anthropic.opening, anthropic.delta("Hel")])
      expect(yield* askClaude(cut)).toMatchObject({ code: 1, stdout: "Hel\n" })
      expect(yield* askClaude(cut, {}, `${CLAUDE} --json`)).toMatchObject({ code: 1, stdout: "" })
    })
  )

  it.effect("sends nothing past the request guard", () =>
    Effect.gen(function* () {
      const { sent, layer } = scriptedClient(answers(anthropic))
      const result = yield* Effect.provide(heddle(CLAUDE, { http: layer, env }), RequestGuard.block)
      expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining("HEDDLE_BLOCK_REAL_REQUESTS") })
      expect(sent).toEqual([])
    })
  )

  it.effect("tells a defect without its stack", () =>
    Effect.map(heddle(CLAUDE, { http: Layer.die(new Error("Broken.")), env }), (result) =>
      expect(result).toEqual({ code: 1, stdout: "", stderr: "heddle: Internal error: Error: Broken.\n" })
    )
  )
})

describe("the output", () => {
  it.effect("ends the request quietly once its reader has gone", () =>
    Effect.gen(function* () {
      const closed = yield* Deferred.make<void>()
      const start = Stream.make(Scripted.sseText([...anthropic.opening, anthropic.delta("Hel")]))
      const body = Stream.ensuring(Stream.concat(start, Stream.never), Deferred.succeed(closed, undefined))
      const result = yield* askClaude(Scripted.sseBody(body), { onWrite: () => systemError("EPIPE") })
      expect(result).toEqual({ code: 0, stdout: "", stderr: "" })
      expect(yield* Deferred.isDone(closed)).toBe(true)
    })
  )

  it.effect("fails the run if it cannot be written", () =>
    Effect.map(askClaude(answers(anthropic), { onWrite: () => systemError("ENOSPC") }), (result) =>
      expect(result).toMatchObject({ code: 1, stderr: "heddle: The output could not be written: write ENOSPC\n" })
    )
  )

  const pieces = ["a\u001b", "[2J\u009b\u0007\tb\r", "\nc\rd"]

  it.effect("spells out control characters for a terminal", () =>
    Effect.gen(function* () {
      const reply = sse(textFrames(anthropic, ...pieces))
      const plain = yield* askClaude(reply, { stdoutIsTerminal: true })
      expect(plain.stdout).toBe("a\\u001b[2J\\u009b\\u0007\tb\nc\\u000dd\n")
      const json = yield* askClaude(reply, { stdoutIsTerminal: true }, `${CLAUDE} --json`)
      expect(json.stdout.replaceAll("\n", "")).not.toMatch(/\p{Cc}/u)
      expect(JSON.parse(json.stdout).text).toBe(pieces.join(""))
    })
  )

  it.effect("is exact in a pipe", () =>
    Effect.map(askClaude(sse(textFrames(anthropic, ...pieces))), ({ stdout }) =>
      expect(stdout).toBe(`${pieces.join("")}\n`)
    )
  )
})

it.effect("a reply that stops for an unusual reason gets a warning that names it", () =>
  Effect.gen(function* () {
    const frames = JSON.parse(JSON.stringify(textFrames(anthropic, "Hal")).replace("end_turn", "pause_turn"))
    const { stderr } = yield* askClaude(sse(frames))
    expect(stderr).toContain("Warning: the reply may be incomplete (pause_turn).")
  })
)
