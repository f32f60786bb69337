import { expect, it } from "@effect/vitest"
import { ConfigProvider, Effect } from "effect"
import { Agent, AgentSpec, EchoModel, OutputPolicy } from "../../../src/index.js"
import { httpServer } from "../mcp/kit.js"

const specWith = (server: string) => AgentSpec.parse(`model: { model_id: grok }\nmcp_servers:\n  files: ${server}`)

const withVariables = (values: object) => Effect.withConfigProvider(ConfigProvider.fromJson(values))

const run = (agent: Agent.Agent) => Effect.provide(Agent.run(agent, "Go"), EchoModel.layer())

it.scoped("parsing starts nothing, and the spec's agent starts its servers for each run", () =>
  Effect.gen(function* () {
    const { url, requests, calls, sessions } = yield* httpServer()
    const spec = yield* specWith("{ url_env: URL, headers: { x-team: a }, headers_env: { Authorization: LOGIN } }")
    expect(requests).toEqual([])
    yield* run(Agent.make({ ...spec.agent, output: OutputPolicy.text() })).pipe(
      withVariables({ URL: url, LOGIN: "Bearer dummy" })
    )
    expect(requests[0]!.headers).toMatchObject({ "x-team": "a", authorization: "Bearer dummy" })
    expect([calls, sessions.size]).toEqual([["read"], 0])
  })
)

it.scoped("connect shares one session among runs, until its scope closes", () =>
  Effect.gen(function* () {
    const { url, calls, sessions } = yield* httpServer()
    yield* Effect.gen(function* () {
      const agent = yield* AgentSpec.connect(yield* specWith(`{ url: "${url}", only: [write] }`))
      yield* Effect.all([run(agent), run(agent)])
      expect([calls, sessions.size]).toEqual([["write", "write"], 1])
    }).pipe(Effect.scoped)
    expect(sessions.size).toBe(0)
  })
)

it.effect("a run fails when a server cannot start, and does not go on without it", () =>
  Effect.gen(function* () {
    const { agent } = yield* specWith("{ command: server, env_from: { TOKEN: MY_TOKEN } }")
    expect((yield* Effect.flip(run(agent)).pipe(withVariables({}))).message).toBe(
      "spec.mcp_servers.files: env_from names MY_TOKEN, which is not set."
    )
  })
)

it.effect("an argument that is read from a variable reaches the server, and no error", () =>
  Effect.gen(function* () {
    const { agent } = yield* specWith(
      `{ command: sh, args: [-c, 'echo "No $0" >&2; test "$0" = plum; exit $?', { env: K }] }`
    )
    expect((yield* Effect.flip(run(agent)).pipe(withVariables({ K: "plum" }))).message).toBe(
      'spec.mcp_servers.files: The MCP server "sh" exited with code 0. Its stderr ends with: No [redacted]'
    )
  })
)

it.scoped("an error names a key as a spec writes it", () =>
  Effect.gen(function* () {
    const spec = yield* specWith(`{ url: "${(yield* httpServer()).url}", needs_approval: [writ] }`)
    expect((yield* Effect.flip(AgentSpec.connect(spec))).message).toContain('"writ", which needs_approval names.')
  })
)

it.effect.each([
  ["", " must be a block with a command or a url."],
  ["{ prefix: a }", " needs exactly one of command, url and url_env."],
  ["{ command: a, url_env: B }", " needs exactly one of command, url and url_env."],
  ["{ command: a, headers_env: { a: B } }", ".headers_env does not go with command."],
  ["{ command: a, need_approval: true }", '.need_approval is not a known key. Did you mean "needs_approval"?'],
  ["{ command: a, needs_approval: yes }", ".needs_approval must be true, false or a list of tool names."],
  [
    "{ command: a, args: [--version, 1.10] }",
    ".args[1] must be text, or { env: NAME }. Put a number, true or false in quotes."
  ],
  ["{ command: a, timeout: 30 }", '.timeout must be a duration, such as "90 seconds".'],
  ["{ url_env: 'https://a/key' }", ".url_env must be the name of a variable in capitals, and not its value."],
  [
    "{ command: a, args: [{ env: sk-key }] }",
    ".args[0].env must be the name of a variable in capitals, and not its value."
  ],
  ...["${K}", "--key=$K"].map(
    (arg) =>
      [
        `{ command: a, args: ['${arg}'] }`,
        ".args holds a $ placeholder, which is not filled in. Name the variable in an argument of its own, as { env: NAME }."
      ] as const
  ),
  [
    "{ command: a, env: { K: '${K}' } }",
    ".env holds a $ placeholder, which is not filled in. Name the variable in env_from."
  ]
] as const)("the server %j is refused", ([server, problem]) =>
  Effect.map(Effect.flip(specWith(server)), ({ message }) => expect(message).toBe(`spec.mcp_servers.files${problem}`))
)
