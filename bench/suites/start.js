import assert from "node:assert/strict"
import { execFile, spawn } from "node:child_process"
import { once } from "node:events"
import { fileURLToPath } from "node:url"
import { promisify } from "node:util"
import { median, row, times, withProvider } from "../measure.js"
import { deltasOf, KEY, MODELS, PROMPT, WORKLOADS } from "../workloads.js"

const ROUNDS = 21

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

/** Milliseconds that a fresh process takes to import the last of these, after it has imported the others. */
const timeToImport = async (modules) => {
  const code = `let start
    for (const name of ${JSON.stringify(modules)}) {
      start = performance.now()
      await import(name)
    }
    console.log(performance.now() - start)`
  const options = { env: {}, cwd: new URL("../..", import.meta.url) }
  return Number((await promisify(execFile)(process.execPath, ["--input-type=module", "-e", code], options)).stdout)
}

/** Times each subject in turn, and prints its median beside the first one's. */
const compare = async (title, subjects, time) => {
  const samples = subjects.map(() => [])
  for (let round = 0; round < ROUNDS; round++)
    for (const [at, [, subject]] of subjects.entries()) samples[at].push(await time(subject))
  console.log(`\n${title}`)
  const medians = samples.map(median)
  for (const [at, [name]] of subjects.entries())
    row(name, `${medians[at].toFixed(0)} ms`, times(medians[at], medians[0]))
}

const firstReplies = () =>
  withProvider(async (origin) => {
    const url = `${origin}/small`
    for (const [protocol, { sdk, wire }] of Object.entries(PROTOCOLS)) {
      const options = ["--protocol", wire, "--base-url", url, "--api-key-env", "OPENAI_API_KEY", "-m", MODELS[protocol]]
      const commands = [
        [`a script on ${sdk}`, ["../peers/script.js", protocol, protocol, url]],
        ["floor", ["../peers/script.js", "floor", protocol, url]],
        ["heddle run", ["../../dist/bin/heddle.js", "run", ...options, PROMPT]]
      ]
      await compare(`Start to first reply, ${protocol}`, commands, timeToReply)
    }
  })

const IMPORTS = [
  ["effect", ["effect"]],
  ["heddle", ["heddle"]],
  ["heddle, after effect", ["effect", "heddle"]],
  ["heddle/Anthropic", ["heddle/Anthropic"]],
  ["heddle/promise", ["heddle/promise"]]
]

export const run = async (only) => {
  if (only !== "import") await firstReplies()
  if (only !== "reply") await compare("Importing", IMPORTS, timeToImport)
}
