import { expect, it } from "@effect/vitest"
import { Effect, Fiber, TestClock } from "effect"
import { readFileSync, writeFileSync } from "node:fs"
import { PassThrough } from "node:stream"
import { Host, withProgressLine } from "../../../src/programs/cli/host.js"
import { scratchFile } from "../../support/files.js"
import { claude, MANUAL, said, system } from "../doctor/logs.js"
import { heddle, refused } from "./harness.js"

const entries = [1, 2].map((turn) => claude(said(turn), system(`Turn ${turn}. ${MANUAL}`)))
const [first, second] = entries.map((entry) => JSON.stringify(entry))

const doctor = (log: string, ...options: Array<string>) =>
  Effect.flatMap(scratchFile(), (path) => {
    writeFileSync(path, log)
    return heddle(["doctor", path, ...options])
  })

it.scoped("names the cause, the place, the loss and the fix", () =>
  Effect.map(doctor(`${first}\n${second}\n`), ({ code, stdout, stderr }) => {
    expect({ code, stderr }).toEqual({ code: 0, stderr: "" })
    expect(stdout).toMatch(/\$0\.\d+ lost: systemChanged \(1 request, [\d,]+ tokens\)\n.*\n {2}Line 2: system\[0\]/)
    expect(stdout).toMatch(/before: "Turn 1\. Rule.*\n.*after: {2}"Turn 2\. Rule.*\n {2}Fix: Keep the system/)
  })
)

it.scoped.each([
  `${first}\r\n${second}\r\n`,
  `\ufeff${first}\n${second}`,
  `${first}\n${second}\n\n \n`,
  entries.map((entry) => JSON.stringify({ ...entry, body: JSON.stringify(entry.body) })).join("\n")
])("a log as people save it reads the same: %#", (log) =>
  Effect.map(Effect.all([doctor(log, "--json"), doctor(`${first}\n${second}\n`, "--json")]), ([given, clean]) => {
    expect(given).toEqual(clean)
    expect(JSON.parse(given.stdout).findings).toMatchObject([{ line: 2, path: "system[0]", offset: 5 }])
  })
)

it.scoped("a broken line is reported by number, and the rest is read", () =>
  Effect.map(doctor(`${first}\n\n{"url": "cut\n[]\n${second}`, "--json"), ({ code, stdout, stderr }) => {
    expect(code).toBe(0)
    expect(JSON.parse(stdout).findings).toMatchObject([{ line: 5, earlierLine: 1 }])
    expect(stderr).toBe(
      "Line 3 was passed over. It is cut short or not JSON.\nLine 4 was passed over. It is not a JSON object.\n"
    )
  })
)

it.scoped.each(["", '{"prompt": "Hi"}'])("a file with no usable line shows the expected shape: %j", (log) =>
  Effect.map(doctor(log), ({ code, stderr }) => {
    expect(code).toBe(2)
    expect(stderr).toMatch(/has no usable request.*Each line should be \{"url": .*"body"/)
  })
)

it.scoped("--html writes a page, but never over the log", () =>
  Effect.gen(function* () {
    const [log, page] = [yield* scratchFile(), yield* scratchFile("report.html")]
    writeFileSync(log, `${first}\n${second}`)
    expect(yield* heddle(["doctor", log, "--html", log])).toEqual(
      refused("--html names the log itself. Give the page another name.")
    )
    yield* heddle(["doctor", log, "--html", page])
    expect(readFileSync(page, "utf8")).toMatch(/systemChanged[^]*<svg[^]*Line 2: 0 read/)
  })
)

it.effect.each([true, false])("a long read shows progress only on a terminal: %s", (isTTY) =>
  Effect.gen(function* () {
    const stderr = Object.assign(new PassThrough(), { isTTY })
    const reading = yield* withProgressLine(8e6, (onBytes) => (onBytes(2e6), Effect.sleep("600 millis"))).pipe(
      Effect.provideService(Host, { stderr } as never),
      Effect.fork
    )
    yield* TestClock.adjust("1 second")
    yield* Fiber.join(reading)
    expect(String(stderr.read() ?? "")).toBe(isTTY ? "\r\x1b[KRead 2 MB (25%)\r\r\x1b[K" : "")
  })
)
