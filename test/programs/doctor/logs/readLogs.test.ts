import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Logger, Stream } from "effect"
import { readFileSync, symlinkSync, truncateSync } from "node:fs"
import { basename, join } from "node:path"
import { PassThrough } from "node:stream"
import { Doctor } from "../../../../src/index.js"
import { readEntries } from "../../../../src/programs/doctor/logs/readLogs.js"
import { heddle, refused } from "../../cli/harness.js"
import {
  fileWith,
  folderWith,
  FORMATS,
  itemsIn,
  itemsOf,
  jsonLines,
  millisOf,
  otlp,
  requestLine,
  span,
  spendLog,
  type Turn,
  TURNS
} from "../formats.js"
import { claude, MANUAL, minute, said } from "../logs.js"

const [first, second, third] = TURNS as [Turn, Turn, Turn]
const spendAt = (minutes: number) => spendLog({ ...first, turn: minutes, minutes })

const withWarnings = <A, E, R>(work: Effect.Effect<A, E, R>) => {
  const warnings: Array<string> = []
  const logger = Logger.replace(
    Logger.defaultLogger,
    Logger.make(({ message }) => void warnings.push(String(message)))
  )
  return Effect.map(Effect.provide(work, logger), (result) => ({ result, warnings }))
}

describe("several files", () => {
  it.scoped.each(Object.entries(FORMATS))("of %s that overlap give each request once", ([, write]) =>
    Effect.gen(function* () {
      const folder = yield* folderWith({
        a: jsonLines(write([second, third])),
        "old/b": jsonLines(write([first, second]))
      })
      const { entries } = yield* itemsIn(folder, join(folder, "a"))
      expect(entries.map(({ file, at }) => [basename(file!), at])).toEqual([
        ["b", millisOf(first)],
        [expect.any(String), millisOf(second)],
        ["a", millisOf(third)]
      ])
    })
  )

  it.scoped("keep like lines of one file, as calls that started together", () =>
    Effect.gen(function* () {
      const twice = jsonLines([requestLine(first), requestLine(first)])
      expect((yield* Doctor.diagnoseFile(yield* folderWith({ a: twice, b: twice }))).requests).toBe(2)
    })
  )

  it.scoped("are interleaved by time, however many overlap", () =>
    Effect.gen(function* () {
      const FILES = 300
      const files = Array.from({ length: FILES }, (_, at) => [
        `${at}.jsonl`,
        jsonLines([0, 1, 2].map((round) => spendAt(round * FILES + at)))
      ])
      const { entries } = yield* itemsIn(yield* folderWith(Object.fromEntries(files)))
      expect(entries.map(({ at }) => at)).toEqual(
        Array.from({ length: 3 * FILES }, (_, at) => Date.parse(minute(at).at))
      )
    })
  )

  it.scoped("are interleaved beyond what is read ahead", () =>
    Effect.gen(function* () {
      const minutes = Array.from({ length: 1500 }, (_, at) => at)
      const half = (rest: number) => jsonLines(minutes.filter((at) => at % 2 === rest).map(spendAt))
      const { entries } = yield* itemsIn(yield* folderWith({ a: half(0), b: half(1) }))
      expect(entries.map(({ at }) => at)).toEqual(minutes.map((at) => Date.parse(minute(at).at)))
    })
  )

  it.scoped("in a folder need not be logs, and only one that looks like a log is mentioned", () =>
    Effect.gen(function* () {
      const folder = yield* folderWith({
        "log.1": jsonLines([spendAt(0)]),
        "notes.md": "# Notes\n".repeat(500),
        "package.json": '{\n  "name": "shop"\n}',
        "logo.png": Buffer.from([0x89, 0x50, 0, 0xff, 0, 0x0a]),
        "empty.jsonl": "",
        "other.jsonl": '{"display": "Hi"}',
        "cut.har": '{\n  "log": {\n    "entries": ['
      })
      symlinkSync(folder, join(folder, "loop"))
      expect(yield* withWarnings(Doctor.diagnoseFile(folder))).toMatchObject({
        result: { requests: 1, skippedLines: 0 },
        warnings: [
          expect.stringMatching(/cut.har starts as one JSON document, but is cut short.* The file was passed over/),
          expect.stringMatching(/other.jsonl, line 1: It has no "url". The file was passed over/)
        ]
      })
    })
  )

  it.scoped("that are named have their broken lines listed, and must exist", () =>
    Effect.gen(function* () {
      const folder = yield* folderWith({ a: jsonLines([spendAt(0)]), b: "Hello" })
      const [a, b, c] = ["a", "b", "c"].map((name) => join(folder, name)) as [string, string, string]
      expect((yield* itemsIn(a, b)).skips).toEqual([{ file: b, line: 1, reason: "It is cut short or not JSON." }])
      expect((yield* Effect.flip(Doctor.diagnoseFile([a, c]))).message).toBe(
        `${c} cannot be read: no such file or directory.`
      )
    })
  )
})

describe("the order", () => {
  it.scoped("is that of sending, in a log that is written as requests end", () =>
    Effect.map(itemsOf(...[2, 0, 1].map(spendAt)), ({ entries }) =>
      expect(entries.map(({ line }) => line)).toEqual([2, 3, 1])
    )
  )

  it.effect("is restored only within a bound, and a warning says when that was too little", () =>
    Effect.gen(function* () {
      let made = 0
      const system = "x".repeat(2 ** 20)
      const log = Stream.map(
        Stream.range(1, 100, 1),
        (at) => (made++, claude(said(1), { system }, minute(at === 100 ? 0 : at)))
      )
      const { result, warnings } = yield* withWarnings(Stream.runCollect(Stream.map(readEntries(log), () => made)))
      expect([...result][0]).toBeLessThan(70)
      expect(result).toHaveLength(100)
      expect(warnings).toEqual([expect.stringContaining("too far out of order to be sorted: 1.")])
    })
  )
})

it.scoped("turns that wait to be sorted share the blocks that they repeat, but not their points", () =>
  Effect.gen(function* () {
    const marked = claude(
      said(2),
      { system: [{ type: "text", text: MANUAL, cache_control: { ttl: "1h" } }] },
      minute(9)
    )
    const { entries } = yield* itemsOf(requestLine(first), requestLine(second), marked)
    const [a, b, c] = entries.map(({ outline }) => outline.blocks[0]!)
    expect(b).toBe(a)
    expect(c).toEqual({ ...a, path: "system[0]", point: "1h" })
  })
)

describe("usage without conversation ids", () => {
  const reportOn = (sizes: ReadonlyArray<number>) => {
    const turns = sizes.map((written, turn) => ({ turn, minutes: 10 * turn, read: 0, written }))
    const spans = turns.map((turn) => span(turn, { "gen_ai.conversation.id": undefined }))
    return Effect.flatMap(fileWith(jsonLines([otlp(...spans)])), Doctor.diagnoseFile)
  }

  it.scoped("is one conversation if its prompt keeps growing, though it never reads the cache", () =>
    Effect.map(reportOn([5000, 5300, 5400, 6000, 6100]), (report) =>
      expect(report).toMatchObject({
        conversations: 1,
        causes: [{ cause: "expired", requests: 4, lostTokens: 21_700 }]
      })
    )
  )

  it.scoped.each([
    [[5000, 5300, 5400]],
    [[5000, 5002, 5003, 5008, 5010, 5011]],
    [[5000, 5300, 5100, 5200, 5400, 5050, 5500, 5600]]
  ])("is unrelated requests with the sizes %j", ([sizes]) =>
    Effect.map(reportOn(sizes!), (report) => expect(report).toMatchObject({ conversations: sizes!.length, causes: [] }))
  )
})

describe("one JSON document", () => {
  it.scoped("past the limit is refused", () =>
    Effect.gen(function* () {
      const path = yield* fileWith('{\n  "log": {\n')
      truncateSync(path, 257 * 2 ** 20)
      expect((yield* Effect.flip(Doctor.diagnoseFile(path))).message).toMatch(
        /is one JSON document of more than 256 MiB/
      )
    })
  )

  it.scoped("is not what a log is whose first line was cut short", () =>
    Effect.gen(function* () {
      const items = yield* itemsIn(yield* fileWith(`{"body": {\n${jsonLines([spendAt(0)])}`))
      expect(items).toMatchObject({ skips: [{ line: 1 }], entries: [{ line: 2 }] })
    })
  )
})

describe("the command", () => {
  const log = jsonLines(FORMATS.spans!(TURNS))

  it.scoped.each(["doctor --json", "doctor - --json"])("%s reads standard input as it reads a file", (line) =>
    Effect.gen(function* () {
      const fromFile = yield* heddle(["doctor", yield* fileWith(log), "--json"])
      expect(yield* heddle(line, { stdin: log })).toEqual(fromFile)
      expect(JSON.parse(fromFile.stdout).requests).toBe(3)
    })
  )

  it.live("can be interrupted while it waits for input", () =>
    Effect.gen(function* () {
      const stdin = new PassThrough()
      const running = yield* Effect.fork(heddle("doctor", { stdin }))
      yield* Effect.repeat(Effect.sleep("1 millis"), { until: () => stdin.listenerCount("data") > 0 })
      yield* Fiber.interrupt(running)
      expect(stdin.destroyed).toBe(true)
    })
  )

  it.effect("keeps warnings out of the report", () =>
    Effect.gen(function* () {
      const bare = span(first, {
        "gen_ai.usage.cache_read.input_tokens": undefined,
        "gen_ai.usage.cache_creation.input_tokens": undefined
      })
      const { stdout, stderr } = yield* heddle("doctor --json", { stdin: jsonLines([otlp(bare)]) })
      expect(JSON.parse(stdout).requests).toBe(1)
      expect(stderr).toMatch(/^Warning: The log has no cache counts/)
    })
  )

  it.scoped("writes its page into a folder of logs again, but over none of them", () =>
    Effect.gen(function* () {
      const folder = yield* folderWith({ "a.jsonl": log, "report.html": "Old" })
      const writing = (name: string) => heddle(["doctor", folder, "--html", join(folder, name)])
      expect(yield* writing("a.jsonl")).toEqual(refused("--html names the log itself. Give the page another name."))
      yield* writing("report.html")
      expect(readFileSync(join(folder, "report.html"), "utf8")).toContain("<svg")
    })
  )
})
