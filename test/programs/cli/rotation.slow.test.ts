import * as fs from "node:fs"
import { expect, it } from "@effect/vitest"
import { Effect, Stream } from "effect"
import { stringify } from "yaml"
import { AuditRecorder } from "../../../src/index.js"
import { scratchFile } from "../../support/files.js"
import { serveProcess } from "../../support/serveProcess.js"
import { until } from "../gateway/kit.js"

it.scopedLive("the gateway's audit log goes on in a new file after a rename, SIGHUP and a delete", () =>
  Effect.gen(function* () {
    const [config, file] = [yield* scratchFile("heddle.yaml"), yield* scratchFile()]
    fs.writeFileSync(config, stringify({ audit: { file } }))
    const { ask, child, logs, exitCode } = yield* serveProcess("--config", config)
    const request = ask({ model: "openai/gpt-5.6-terra" })
    yield* request
    yield* until(() => fs.statSync(file).size > 0)

    fs.renameSync(file, `${file}.1`)
    child.kill("SIGHUP")
    yield* until(() => logs().filter(({ message }) => message === "config loaded").length === 2)
    fs.rmSync(`${file}.1`)
    yield* Effect.replicateEffect(request, 5)
    child.kill("SIGTERM")

    expect(yield* exitCode).toBe(0)
    expect(yield* Stream.runCount(AuditRecorder.read(file))).toBe(5)
  })
)
