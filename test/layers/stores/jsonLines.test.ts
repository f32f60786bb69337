import { expect, it } from "@effect/vitest"
import { Effect, Layer, Stream } from "effect"
import * as fs from "node:fs"
import { dirname } from "node:path"
import { AuditRecorder, Doctor, ModelAdapter, Replay } from "../../../src/index.js"
import { appendLines } from "../../../src/layers/stores/jsonLines.js"
import { heddle, refused } from "../../programs/cli/harness.js"
import { scratchFile } from "../../support/files.js"
import { answers, chat, scriptedClient } from "../../support/provider.js"

const read = (file: string) => fs.readFileSync(file, "utf8")

const rotations: ReadonlyArray<[string, (file: string) => void]> = [
  ["renamed", (file) => fs.renameSync(file, `${file}.1`)],
  ["renamed and created anew", (file) => (fs.renameSync(file, `${file}.1`), fs.writeFileSync(file, ""))],
  ["deleted", (file) => fs.rmSync(file)],
  ["deleted with its folder", (file) => fs.rmSync(dirname(file), { recursive: true })],
  ["copied and truncated", (file) => (fs.copyFileSync(file, `${file}.1`), fs.truncateSync(file))]
]

it.scoped.each(rotations)("after a file is %s, lines go to its path, for its owner alone", ([, rotate]) =>
  Effect.gen(function* () {
    const file = yield* scratchFile("logs/file.jsonl")
    const writers = [yield* appendLines(file), yield* appendLines(file)]
    for (const round of [1, 2, 3]) {
      for (const [writer, append] of writers.entries()) append({ round, writer })
      expect(read(file)).toBe(`{"round":${round},"writer":0}\n{"round":${round},"writer":1}\n`)
      expect(fs.statSync(file).mode & 0o777).toBe(0o600)
      rotate(file)
    }
  })
)

it.scoped("while no new file can be opened, lines go to the old one and the failure is reported", () =>
  Effect.gen(function* () {
    const file = yield* scratchFile()
    const append = yield* appendLines(file)
    fs.renameSync(file, `${file}.1`)
    fs.mkdirSync(file)
    expect(() => append({ n: 1 })).toThrow("EISDIR")
    fs.rmdirSync(file)
    append({ n: 2 })
    expect([read(`${file}.1`), read(file)]).toEqual(['{"n":1}\n', '{"n":2}\n'])
  })
)

it.scoped("an audit log and a recording both rotate", () =>
  Effect.gen(function* () {
    const files = [yield* scratchFile(), yield* scratchFile()] as const
    const model = chat
      .layer()
      .pipe(
        Layer.provide([AuditRecorder.layerFile(files[0]), Replay.record(files[1])]),
        Layer.provide(scriptedClient(answers(chat)).layer)
      )
    yield* Effect.gen(function* () {
      yield* ModelAdapter.request("Hi")
      for (const file of files) fs.rmSync(file)
      yield* Effect.replicateEffect(ModelAdapter.request("Hi"), 5)
    }).pipe(Effect.provide(model))
    expect(files.map((file) => read(file).trim().split("\n").length)).toEqual([5, 5])
  })
)

const body = { model: "claude-sonnet-4-6", messages: [{ role: "user", content: "Un café" }] }
const LINE = `${JSON.stringify({ url: "https://api.anthropic.com/v1/messages", body })}\r\n`

const saved = (...pieces: ReadonlyArray<Buffer | string>) =>
  Effect.tap(scratchFile(), (file) => fs.writeFileSync(file, Buffer.concat(pieces.map((piece) => Buffer.from(piece)))))

const encodings: ReadonlyArray<[string, Buffer]> = [
  ["UTF-16LE", Buffer.from(`\ufeff${LINE}`, "utf16le")],
  ["UTF-16BE", Buffer.from(`\ufeff${LINE}`, "utf16le").swap16()],
  ["UTF-16LE with no byte-order mark", Buffer.from(LINE.replace("é", "e"), "utf16le")],
  ["UTF-16BE with no byte-order mark", Buffer.from(LINE.replace("é", "e"), "utf16le").swap16()],
  ["Latin-1", Buffer.from(LINE, "latin1")]
]

it.scoped.each(encodings)("every reader says that a file in %s must be UTF-8", ([, bytes]) =>
  Effect.gen(function* () {
    const file = yield* saved(bytes)
    const problem = "is not UTF-8 text. Save the file again as UTF-8."
    const line = `${file}, line 1: it ${problem}`
    expect((yield* Effect.flip(Stream.runDrain(AuditRecorder.read(file)))).message).toBe(line)
    expect((yield* Effect.flip(Layer.build(Replay.layer(file)))).message).toBe(line)
    expect(yield* heddle(["doctor", file])).toEqual({
      code: 2,
      stdout: "",
      stderr: expect.stringContaining(`Line 1: It ${problem}`)
    })
    for (const command of ["run Hi --spec", "run Hi --schema", "serve --config"])
      expect(yield* heddle([...command.split(" "), file])).toEqual(refused(`${file} ${problem}`))
  })
)

it.scoped("a line that a crash cut within a character, or filled with zeros, is only cut short", () =>
  Effect.gen(function* () {
    const cut = Buffer.from(LINE).subarray(0, LINE.indexOf("é") + 1)
    const { requests, skipped } = yield* Doctor.diagnoseFile(yield* saved(cut, "\n", '{"ur\0\0\0\0\n', LINE))
    expect([requests, skipped]).toEqual([1, [1, 2].map((line) => ({ line, reason: "It is cut short or not JSON." }))])
  })
)
