// What an app does on each runtime. Each check gives what it saw, and the test judges that.
import { inspect } from "node:util"
import { options, type Way } from "./way.js"

const tell = async (action: "until" | "announce", event: string) =>
  void (await (await fetch(`${options.baseUrl}/${action}/${event}`)).text())

const failureOf = (call: Promise<unknown>) =>
  call.then(
    (value) => ({ value }),
    (error: Error & { _tag?: string; kind?: string; statusCode?: number }) => ({
      tag: error._tag,
      kind: error.kind,
      status: error.statusCode,
      message: error.message,
      holdsKey: (inspect(error, { depth: 9, showHidden: true }) + JSON.stringify(error)).includes(options.apiKey)
    })
  )

/** Starts a call, and gives it back once the provider has it, or once a stream's first text has come. */
const begin = async (way: Way, how: "request" | "stream", prompt: string, signal?: AbortSignal) => {
  let onText = () => {}
  const begun = how === "stream" ? new Promise<void>((resolve) => (onText = resolve)) : tell("until", `asked ${prompt}`)
  const ended = failureOf(how === "stream" ? way.stream(prompt, onText, signal) : way.request(prompt, signal))
  await Promise.race([begun, ended])
  return { ended }
}

const cut = (how: "request" | "stream") => async (way: Way) => {
  const prompt = `cut ${crypto.randomUUID()}`
  const { ended } = await begin(way, how, prompt)
  await tell("announce", `release ${prompt}`)
  return ended
}

const abort = (how: "request" | "stream") => async (way: Way) => {
  const [prompt, controller] = [`hold ${crypto.randomUUID()}`, new AbortController()]
  const { ended } = await begin(way, how, prompt, controller.signal)
  controller.abort()
  await tell("until", `closed ${prompt}`)
  return "value" in (await ended) ? "answered" : "closed"
}

/** The provider stays silent until the runtime's own `fetch`, which began later, has given up twice. */
const outlast = (how: "request" | "stream") => async (way: Way) => {
  const prompt = `hold ${crypto.randomUUID()}`
  const { ended } = await begin(way, how, prompt)
  const plain = [await failureOf(tell("until", "never")), await failureOf(tell("until", "never"))]
  await tell("announce", `release ${prompt}`)
  return { plainFailed: plain.every((it) => !("value" in it)), answered: "value" in (await ended) }
}

export const checks = {
  request: (way: Way) => way.request("Hi"),
  stream: async (way: Way) => {
    const texts: Array<string> = []
    await way.stream("Hi", (text) => texts.push(text))
    return texts
  },
  agent: (way: Way) => way.agent("agent loom"),
  refused: (way: Way) => failureOf(way.unreachable()),
  redirect: (way: Way) => failureOf(way.request("redirect")),
  cutRequest: cut("request"),
  cutStream: cut("stream"),
  abortRequest: abort("request"),
  abortStream: abort("stream"),
  lacking: (way: Way) => Promise.all(way.lacking.map((use) => failureOf(use()))),
  outlastRequest: outlast("request"),
  outlastStream: outlast("stream")
}

export type Check = keyof typeof checks

export const runChecks = async (way: Way, names: ReadonlyArray<string>) => {
  const seen: Record<string, unknown> = {}
  for (const name of names) seen[name] = await checks[name as Check](way)
  return JSON.stringify(seen)
}
