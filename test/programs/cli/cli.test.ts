import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import manifest from "../../../package.json" with { type: "json" }
import { heddle, refused } from "./harness.js"

describe("help", () => {
  it.effect.each(["", "--help", "-h", "help"])("'%s' lists the commands, in plain text", (line) =>
    Effect.gen(function* () {
      const { code, stdout } = yield* heddle(line)
      expect(code).toBe(0)
      expect(stdout).toMatch(/^ {2}run +Send a prompt/m)
      expect(stdout).toMatch(/^ {2}models +List/m)
      expect(stdout).not.toContain("\u001b")
    })
  )

  it.effect.each(["run --help", "help run", "run --bogus -h", "run -hm x"])(
    "'%s' describes each option on a line",
    (line) =>
      Effect.gen(function* () {
        const { code, stdout } = yield* heddle(line)
        expect(code).toBe(0)
        expect(stdout).toContain("Usage: heddle run [options] [PROMPT]")
        expect(stdout).toMatch(/^ {2}-m, --model VENDOR\/MODEL +The model\./m)
        expect(stdout).toMatch(/^ {2}--json +Print/m)
      })
  )

  it.effect.each(["--version", "-v"])("%s is the package's", (flag) =>
    Effect.map(heddle(flag), ({ stdout }) => expect(stdout).toBe(`${manifest.version}\n`))
  )
})

describe("the command line", () => {
  it.effect.each([
    ["rum hi", 'There is no such command. Did you mean "run"?'],
    ["run --jsno hi", 'Unknown option --jsno. Did you mean "--json"? Text that starts with a dash goes after --.'],
    ["run hi -m", "-m needs a value: -m VENDOR/MODEL"],
    ["run -m --json hi", "-m needs a value: -m VENDOR/MODEL"],
    ["run --model= hi", "--model needs a value: --model VENDOR/MODEL"],
    ["run -m a/b --model c/d hi", "--model is given twice."],
    ["run --json=yes hi", "--json takes no value."],
    [
      "models --constructor",
      "Unknown option --constructor. Use one of: --json, --help. Text that starts with a dash goes after --."
    ],
    ["models -hello", 'Unknown option -hello. Did you mean "--help"? Text that starts with a dash goes after --.'],
    ["doctor --json", "LOG is missing. See heddle doctor --help."],
    ["simulate a", "There are too many arguments. See heddle simulate --help."],
    ["simulate 8089", "There are too many arguments. See heddle simulate --help."],
    ["simulate --port http", "--port must be a whole number from 0 to 65535."],
    ["simulate --port 1.5", "--port must be a whole number from 0 to 65535."]
  ] as const)("refuses %j", ([line, message]) =>
    Effect.map(heddle(line), (result) => expect(result).toEqual(refused(message)))
  )

  it.effect.each(["--json run hi", "run hi -x", "run --wizard", "run --log-level all hi", "models --all"])(
    "'%s' is wrong usage, told in one line",
    (line) =>
      Effect.map(heddle(line), (result) =>
        expect(result).toEqual({ code: 2, stdout: "", stderr: expect.stringMatching(/^heddle: .*\n$/) })
      )
  )

  it.effect("does not repeat the value of an unknown option, which may be a key", () =>
    Effect.map(heddle("run --api-key=sk-secret hi"), ({ stderr }) => {
      expect(stderr).toContain("Unknown option --api-key.")
      expect(stderr).not.toContain("sk-secret")
    })
  )

  it.effect.each(["--help", "--version", "--wizard", "-m x", "--json", "--a=b -abc", "-- --"])(
    "takes '%s' as text after --",
    (text) => Effect.map(heddle(`run -- ${text}`), ({ stdout }) => expect(stdout).toBe(`Simulated reply to: ${text}\n`))
  )

  it.effect.each(["run --json no way", "run no --json way", "run no way --json"])("'%s' keeps every word", (line) =>
    Effect.map(heddle(line), ({ stdout }) => expect(JSON.parse(stdout).text).toBe("Simulated reply to: no way"))
  )
})
