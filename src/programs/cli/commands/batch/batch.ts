import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import * as Schedule from "effect/Schedule"
import * as Stream from "effect/Stream"
import * as Batch from "../../../../layers/providers/Batch.js"
import * as Budget from "../../../../layers/wrappers/Budget.js"
import * as Cost from "../../../../schema/Cost.js"
import type { SetupError } from "../../../../schema/ModelError.js"
import * as Usage from "../../../../schema/Usage.js"
import { type Command, makeCommand, textOption } from "../../command.js"
import { RunFailed, UsageError } from "../../failure.js"
import { Host, note } from "../../host.js"
import { auditLayer, choiceOf, chosenLayer, MODEL_OPTIONS } from "../run/model.js"
import { costLine, tokensLine } from "../run/summary.js"
import { checkIsFile, digestOf, readItems } from "./input.js"
import { explainStop, jobFileOf, loadJob, removeJob, saveJob } from "./jobFile.js"
import { openOutput, type Output, toLine } from "./output.js"

const positive = (option: string, text: string | undefined, what: string, form: RegExp) =>
  text === undefined || (form.test(text) && Number(text) > 0)
    ? Effect.succeed(text)
    : new UsageError({ message: `--${option} must be ${what}.` })

/** A line whenever the counts have changed. It ends with the job. */
const showProgress = (job: Batch.Job): Effect.Effect<unknown, never, Host | Batch.Batch> =>
  Stream.fromSchedule(Schedule.union(Schedule.exponential("1 second", 1.5), Schedule.spaced("1 minute"))).pipe(
    Stream.mapEffect(() => Effect.option(Batch.status(job))),
    Stream.filterMap((status) => status),
    Stream.takeWhile(({ isEnded }) => !isEnded),
    Stream.map(({ total, succeeded, failed }) => `${succeeded + failed} of ${total} finished, ${failed} failed.`),
    Stream.changes,
    Stream.runForEach(note)
  )

const writeResults = (job: Batch.Job, output: Output) =>
  Effect.gen(function* () {
    let [succeeded, failed, usage, cost] = [0, 0, Usage.zero, Cost.sum([])]
    let unpriced = 0
    yield* Stream.runForEachChunk(Batch.results(job), (results) => {
      for (const { result } of results) {
        if (Either.isLeft(result)) failed++
        else {
          succeeded++
          usage = Usage.add(usage, result.right.usage)
          if (result.right.cost) cost = Cost.sum([cost, result.right.cost])
          else unpriced++
        }
      }
      return output.write(Chunk.join(Chunk.map(results, toLine), ""))
    })
    yield* output.finish
    yield* note(`${succeeded} succeeded, ${failed} failed.`)
    yield* note(tokensLine(usage))
    const without = unpriced === 0 ? "" : `, without ${unpriced} that have no price`
    yield* note(unpriced > 0 && unpriced === succeeded ? "Cost: unknown" : costLine(cost) + without)
    return failed
  })

const changed = (file: string): UsageError =>
  new UsageError({
    message: `${file} is a job that was submitted with other items or options, and its results have not been written. Add --resume to get them or --cancel to stop it, or delete that file.`
  })

export const batch: Command = makeCommand(
  {
    name: "batch",
    summary: "Run the requests of a JSON Lines file as a batch, at half price. Stop it, and run it again to resume.",
    argument: {
      name: "FILE",
      arity: "optional",
      description: 'Each line is { "id": …, "prompt": "…" } or { "id": …, "request": { "messages": […] } }.'
    },
    options: {
      ...MODEL_OPTIONS,
      out: { ...textOption("FILE", "Write the results here, one to a line, instead of to stdout."), short: "o" },
      "max-tokens": textOption("COUNT", "The output limit of the items that have none."),
      budget: textOption("USD", "Send nothing if the items could cost more than this."),
      key: textOption("TEXT", "Run items that were run before again, and pay again. Each text is another run."),
      "first-try": {
        type: "boolean",
        description: "Do not wait for a running batch that may be from another machine."
      },
      resume: { type: "boolean", description: "Get the results of the unfinished job, even if FILE has changed." },
      cancel: { type: "boolean", description: "Cancel the unfinished job, and get the results that it has." },
      audit: textOption("FILE", "Add each upload and each item's cost to this JSON Lines file, without keys.")
    },
    examples: [
      "heddle batch reviews.jsonl -m anthropic/claude-sonnet-5-6 -o results.jsonl",
      "heddle batch reviews.jsonl -m openai/gpt-5.6-luna --max-tokens 300 --budget 20 > results.jsonl"
    ]
  },
  (options, [input]) =>
    Effect.gen(function* () {
      if (input === undefined) return yield* new UsageError({ message: "Name a file. See heddle batch --help." })
      const { key, resume, cancel } = options
      const choice = choiceOf(options)
      if (!resume && !cancel) yield* checkIsFile(input)
      const limit = yield* positive("max-tokens", options["max-tokens"], "a whole number from 1 up", /^\d{1,9}$/)
      const usd = yield* positive("budget", options.budget, "US dollars, such as 20 or 0.50", /^\d{1,9}(\.\d{1,9})?$/)
      // A simulated job ends with this process.
      const jobFile = choice.model === undefined ? undefined : jobFileOf(input)
      const saved = jobFile === undefined ? undefined : yield* loadJob(jobFile)
      if ((resume || cancel) && saved === undefined)
        return yield* new UsageError({ message: `${input} has no unfinished job${jobFile ? "" : " without -m"}.` })
      const source = resume || cancel ? saved!.source : yield* digestOf(input, [choice.model, limit, key])
      if (saved !== undefined && saved.source !== source) return yield* changed(jobFile!)
      const output = yield* openOutput(options.out, input)

      const host = yield* Host
      const save = (job: Batch.Job, isPartial: boolean) =>
        jobFile === undefined
          ? Effect.void
          : Effect.provideService(saveJob(jobFile, { ...job, source, isPartial }), Host, host)
      const submit = Effect.gen(function* () {
        const onBatch = (job: Batch.Job) => save(job, true)
        const job = yield* Batch.submit(readItems(input), { key, isFirstTry: options["first-try"], onBatch })
        if (job.batches.length === 0) return yield* new UsageError({ message: `${input} has no items.` })
        yield* save(job, false)
        return job
      })
      const run = Effect.gen(function* () {
        const resumed = saved && (resume || cancel || !saved.isPartial) ? saved : undefined
        if (resumed)
          yield* note(
            `Resuming the job in ${jobFile}${resumed.isPartial ? ", which has only the items that were sent" : ""}.`
          )
        const job = resumed ?? (yield* submit)
        // Either has the library check a job that comes from the file.
        if (resumed) yield* cancel ? Batch.cancel(job) : Batch.status(job)
        const total = job.batches.reduce((sum, { ids }) => sum + ids.length, 0)
        yield* note(
          `Waiting for ${total === 1 ? "1 item" : `${total} items`} in ${job.batches.length === 1 ? job.batches[0]!.id : `${job.batches.length} batches`}.`
        )
        return yield* Effect.raceFirst(writeResults(job, output), Effect.zipRight(showProgress(job), Effect.never))
      }).pipe(Effect.onError(() => (jobFile === undefined ? Effect.void : explainStop(jobFile))))

      const settings = limit === undefined ? undefined : { maxTokens: Number(limit) }
      const provider = chosenLayer(choice, (id, reach) => Batch.layer(id, { ...reach, settings }))
      const layer: Layer.Layer<Batch.Batch, UsageError | SetupError, Host> =
        usd === undefined ? provider : Layer.provide(Budget.layerBatch({ usd }), provider)
      const failed = yield* Effect.provide(run, Layer.merge(layer, auditLayer(options.audit)))
      if (jobFile !== undefined) yield* removeJob(jobFile)
      if (failed > 0) return yield* new RunFailed({ message: "Some items failed. Their lines have an error." })
    }).pipe(Effect.scoped)
)
