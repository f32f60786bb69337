// FUZZ_RUNS is the number of cases of a test at its full share, and FUZZ_SEED, which may be any text, is the seed of the first.
import { expect, it } from "@effect/vitest"
import { Cause, Effect, Exit, Logger, LogLevel, type Scope } from "effect"
import { setImmediate } from "node:timers/promises"
import { Worker } from "node:worker_threads"
import { withEnv } from "../support/clouds.js"
import { type Dice, diceFor } from "./dice.js"

const { FUZZ_RUNS, FUZZ_SEED = "heddle" } = process.env

/** Says whether its input was accepted. Any failure or defect is a fault. `show` notes the input for the report. */
type Case = (dice: Dice, show: (input: string) => void) => Effect.Effect<boolean, unknown>

// On a thread of its own, since no timer fires beside an endless loop.
const WATCHDOG = `
  let timer
  require("node:worker_threads").parentPort.on("message", (command) => {
    clearTimeout(timer)
    timer = setTimeout(() => {
      require("node:fs").writeSync(2, "A case hangs. To repeat it: " + command + "\\n")
      process.kill(process.pid, "SIGKILL")
    }, 60_000)
  })`

const watchdog = Effect.acquireRelease(
  Effect.sync(() => new Worker(WATCHDOG, { eval: true, execArgv: [] })),
  (worker) => Effect.promise(() => worker.terminate())
)

const NO_TIME_LIMIT = 0
const MOST_FAULTS = 5

/** `runs` is the size of the short run. A target whose cases are slow takes only its `share` of FUZZ_RUNS. */
export const fuzz = (
  name: string,
  { runs, share = 1 }: { runs: number; share?: number },
  setUp: Effect.Effect<Case, unknown, Scope.Scope>
) =>
  it.scopedLive(
    name,
    () =>
      Effect.gen(function* () {
        const count = FUZZ_RUNS === undefined ? runs : Math.ceil(Number(FUZZ_RUNS) * share)
        expect(count, "FUZZ_RUNS").toBeGreaterThan(0)
        const [runCase, guard] = yield* Effect.all([setUp, watchdog])
        const faults = new Map<string, string>()
        let accepted = 0
        for (let at = 0, seed = FUZZ_SEED; at < count && faults.size < MOST_FAULTS; at++) {
          const dice = diceFor(seed)
          const command = `FUZZ_SEED='${seed}' FUZZ_RUNS=1 npx vitest run --project slow test/fuzz -t '${name}'`
          let input = ""
          guard.postMessage(command)
          const exit = yield* Effect.exit(Effect.suspend(() => runCase(dice, (text) => (input = text))))
          if (Exit.isSuccess(exit)) accepted += Number(exit.value)
          else {
            const fault = Cause.pretty(exit.cause).slice(0, 1000)
            faults.set(fault.slice(0, 60), `${fault}\nInput: ${input.slice(0, 4000)}\nTo repeat it: ${command}`)
          }
          seed = dice.nextSeed
          // vitest fails a worker that does not answer it.
          if (at % 100 === 0) yield* Effect.promise(() => setImmediate())
        }
        if (faults.size > 0) expect.fail([...faults.values()].join("\n\n"))
        if (FUZZ_RUNS !== undefined) console.log(`${name}: ${accepted} of ${count} inputs were accepted`)
        // Inputs that all stop at the first check would test nothing behind it.
        if (count >= 20) expect(accepted / count, "the share of accepted inputs").toBeGreaterThan(0.1)
      }).pipe(withEnv(), Logger.withMinimumLogLevel(LogLevel.None)),
    NO_TIME_LIMIT
  )
