import * as fs from "node:fs"
import { dirname } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { AuditRecorder, ModelAdapter, Replay } from "../../../src/index.js"
import { appendLines } from "../../../src/layers/stores/appendLines.js"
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
