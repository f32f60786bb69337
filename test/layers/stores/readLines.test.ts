import { writeFileSync } from "node:fs"
import { expect, it } from "@effect/vitest"
import { Effect, Layer, Stream } from "effect"
import { AuditRecorder, Doctor, Replay } from "../../../src/index.js"
import { heddle, refused } from "../../programs/cli/harness.js"
import { scratchFile } from "../../support/files.js"

const body = { model: "claude-sonnet-4-6", messages: [{ role: "user", content: "Un café" }] }
const LINE = `${JSON.stringify({ url: "https://api.anthropic.com/v1/messages", body })}\r\n`

const saved = (...pieces: ReadonlyArray<Buffer | string>) =>
  Effect.tap(scratchFile(), (file) => writeFileSync(file, Buffer.concat(pieces.map((piece) => Buffer.from(piece)))))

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
