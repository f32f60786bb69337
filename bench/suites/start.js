import assert from "node:assert/strict"
import { spawn } from "node:child_process"
import { once } from "node:events"
import { fileURLToPath } from "node:url"
import { median, row, times, withProvider } from "../measure.js"
import { deltasOf, KEY, MODELS, PROMPT, WORKLOADS } from "../workloads.js"

const PROTOCOLS = {
  anthropic: { sdk: "@anthropic-ai/sdk", wire: "anthropic" },
  chat: { sdk: "openai", wire: "openai-chat" }
}

/** Milliseconds from the start of a process to its first output. */
const timeToReply = async ([file, ...args]) => {
  const start = performance.now()
  const env = { ANTHROPIC_API_KEY: KEY, OPENAI_API_KEY: KEY }
  const child = spawn(process.execPath, [fileURLToPath(new URL(file, import.meta.url)), ...args], {
    env,
    stdio: ["ignore", "pipe", "ignore"]
  })
  let [text, millis] = ["", undefined]
  child.stdout.setEncoding("utf8").on("data", (piece) => {
    millis ??= performance.now() - start
    text += piece
  })
  await once(child, "close")
  assert.equal(text, `${deltasOf(WORKLOADS.small).join("")}\n`)
  return millis
}

export const run = () =>
  withProvider(async (origin) => {
    const url = `${origin}/small`
    for (const [protocol, { sdk, wire }] of Object.entries(PROTOCOLS)) {
      const commands = [
        [`a script on ${sdk}`, ["../peers/script.js", protocol, protocol, url]],
        ["floor", ["../peers/script.js", "floor", protocol, url]],
        [
          "heddle run",
          [
            "../../dist/bin/heddle.js",
            "run",
            "--protocol",
            wire,
            "--base-url",
            url,
            "--api-key-env",
            "OPENAI_API_KEY",
            "-m",
            MODELS[protocol],
            PROMPT
          ]
        ]
      ]
      const samples = commands.map(() => [])
      for (let round = 0; round < 11; round++)
        for (const [at, [, command]] of commands.entries()) samples[at].push(await timeToReply(command))
      console.log(`\nStart to first reply, ${protocol}`)
      const medians = samples.map(median)
      for (const [at, [name]] of commands.entries())
        row(name, `${medians[at].toFixed(0)} ms`, times(medians[at], medians[0]))
    }
  })
