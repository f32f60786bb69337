import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { writeFileSync } from "node:fs"
import { vendors } from "../../../src/schema/catalog/vendors.js"
import { scratchFile } from "../../support/files.js"
import { KEY, scriptedClient, status } from "../../support/provider.js"
import { heddle, refused } from "./harness.js"

const SERVER = "--base-url http://127.0.0.1:1/v1"

const keyed = [...vendors].flatMap(([vendor, { keyVariable }]) => (keyVariable ? [{ vendor, keyVariable }] : []))
const aws = {
  AWS_ACCESS_KEY_ID: "AMBIENTID",
  AWS_SECRET_ACCESS_KEY: "AMBIENTSECRET",
  AWS_SESSION_TOKEN: "AMBIENTTOKEN"
}
const env = {
  ...Object.fromEntries(keyed.map(({ keyVariable }) => [keyVariable, "AMBIENT"])),
  ...aws,
  AWS_REGION: "eu-west-1",
  MY_KEY: KEY,
  TWO_LINES: "a\nb"
}

const run = (options: string, variables: Record<string, string> = env) => {
  const { sent, layer } = scriptedClient(status(401, { error: { message: "Who?" } }))
  return Effect.map(heddle(`run ${options} Hi`, { http: layer, env: variables }), (result) => ({ result, sent }))
}

const sendsOnlyTheNamedKey = (model: string) =>
  Effect.gen(function* () {
    const bare = yield* run(`${model} ${SERVER}`)
    const named = yield* run(`${model} ${SERVER} --api-key-env MY_KEY`)
    expect([bare.sent.length, named.sent.length]).toEqual([1, 1])
    expect(JSON.stringify([bare.sent, named.sent])).not.toContain("AMBIENT")
    expect(JSON.stringify(named.sent[0]!.headers)).toContain(KEY)
    expect([bare, named].map(({ result }) => result.stderr.includes("No key was sent"))).toEqual([true, false])
  })

it.effect.each([
  ...keyed.map(({ vendor }) => `-m ${vendor}/tiny`),
  ...["anthropic", "openai-chat", "openai-responses", "gemini", "bedrock"].map((name) => `--protocol ${name} -m tiny`)
])("with %s, --base-url gets no key but the one that is named", sendsOnlyTheNamedKey)

it.scoped("a spec and a schema change nothing in that", () =>
  Effect.gen(function* () {
    const [spec, schema] = [yield* scratchFile(), yield* scratchFile()]
    writeFileSync(spec, "model: { model_id: claude-sonnet }")
    writeFileSync(schema, '{"type":"object","properties":{"id":{"type":"string"}}}')
    yield* sendsOnlyTheNamedKey(`--spec ${spec}`)
    yield* sendsOnlyTheNamedKey(`--schema ${schema} -m openai/gpt-5.6-terra`)
  })
)

it.effect("AWS credentials sign for --base-url only when one of them is named, and the secret is never sent", () =>
  Effect.gen(function* () {
    const line = `--protocol bedrock -m tiny ${SERVER}`
    expect((yield* run(line, { ...aws, AWS_REGION: "eu-west-1" })).sent[0]!.headers).not.toHaveProperty("authorization")
    for (const name of Object.keys(aws)) {
      const { sent } = yield* run(`${line} --api-key-env ${name}`)
      expect(sent[0]!.headers.authorization).toMatch(/^AWS4-HMAC-SHA256 Credential=AMBIENTID\/\d+\/eu-west-1\//)
      expect(JSON.stringify(sent)).not.toContain("AMBIENTSECRET")
    }
  })
)

it.effect("without --base-url, the named key takes the place of the vendor's", () =>
  Effect.map(run("-m anthropic/tiny --api-key-env MY_KEY"), ({ sent }) =>
    expect(sent).toMatchObject([{ headers: { "x-api-key": KEY } }])
  )
)

const UNNAMED = "--base-url gets a key only if you name its variable. Add --api-key-env NAME."

it.effect.each([
  ["-m openai/x --base-url https://llm.acme.example", UNNAMED],
  ["-m bedrock/x --base-url https://llm.acme.example", UNNAMED],
  [`-m openai/x ${SERVER} --api-key-env UNSET`, "--api-key-env names UNSET, which is not set."],
  [
    `-m openai/x ${SERVER} --api-key-env ${KEY}`,
    "--api-key-env names no variable that is set. Give the variable's name, without a $, and not the key."
  ],
  [
    `-m openai/x ${SERVER} --api-key-env TWO_LINES`,
    "TWO_LINES holds a line break or a character outside ASCII. Copy the key again."
  ],
  ["--api-key-env MY_KEY", "--api-key-env needs a model. Name it with -m."]
] as const)("is refused before any request: %j", ([options, message]) =>
  Effect.map(run(options), (outcome) => expect(outcome).toEqual({ result: refused(message), sent: [] }))
)
