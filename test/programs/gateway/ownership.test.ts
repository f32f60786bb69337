import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { scratchFile } from "../../support/files.js"
import { anthropic, json, responses } from "../../support/provider.js"
import { as, configOf, keyFor, row, serve, user } from "./kit.js"

const keys = [keyFor("a"), keyFor("b"), keyFor("granted", { storedIds: ["vs_1"] })]
const config = configOf([row("claude"), row("responses")], { keys })

const cited = {
  type: "output_text",
  text: "ok",
  annotations: [{ type: "container_file_citation", file_id: "cfile_1" }]
}
const forged = { file_id: "file-forged", container_id: "cntr_forged" }
const script = {
  responses: json({
    ...responses.body(),
    conversation: { id: "conv_1" },
    metadata: forged,
    output: [
      { type: "reasoning", id: "rs_1", summary: [] },
      { type: "code_interpreter_call", id: "ci_1", container_id: "cntr_1" },
      { type: "mcp_list_tools", id: "mcpl_1", tools: [{ name: "a", annotations: forged }] },
      { type: "mcp_approval_request", id: "mcpr_1" },
      { type: "message", id: "msg_1", content: [cited] }
    ]
  }),
  claude: json({
    ...anthropic.body(),
    container: { id: "container_1" },
    stop_details: { resumption: { token: "token_1" } },
    content: [
      { type: "bash_code_execution_tool_result", content: { content: [{ file_id: "file_1" }] } },
      { type: "tool_use", id: "toolu_1", name: "a", input: forged }
    ],
    stop_reason: "tool_use"
  })
}

const inFile = (file_id: string) => ({ input: [user([{ type: "input_file", file_id }])] })
const inDocument = (file_id: string) => ({
  messages: [user([{ type: "document", source: { type: "file", file_id } }])]
})

it.scoped.each([
  ["respond", { previous_response_id: "resp_1" }, "previous_response_id"],
  ["respond", { conversation: "conv_1" }, "conversation"],
  ["respond", { conversation: { id: "conv_1" } }, "conversation.id"],
  ["respond", { input: [{ type: "item_reference", id: "msg_1" }] }, "input[0].id"],
  ["respond", { input: [{ type: "reasoning", id: "rs_1", summary: [] }] }, "input[0].id"],
  ["respond", { input: [{ type: "code_interpreter_call", id: "ci_1" }] }, "input[0].id"],
  ["respond", { tools: [{ type: "code_interpreter", container: "cntr_1" }] }, "tools[0].container"],
  [
    "respond",
    { tools: [{ type: "shell", environment: { file_ids: ["cfile_1"] } }] },
    "tools[0].environment.file_ids[0]"
  ],
  ["respond", inFile("cfile_1"), "input[0].content[0].file_id"],
  ["respond", { type: "tool_use", ...inFile("cfile_1") }, "input[0].content[0].file_id"],
  ["respond", { Previous_Response_Id: "resp_1" }, "Previous_Response_Id"],
  ["respond", { input: [{ type: "message", id: "msg_1" }] }, "input[0].id"],
  [
    "respond",
    { input: [{ type: "mcp_approval_response", approval_request_id: "mcpr_1" }] },
    "input[0].approval_request_id"
  ],
  ["message", { resumption: { type: "enabled", token: "token_1" } }, "resumption.token"],
  ["message", { container: "container_1" }, "container"],
  ["message", { container: { id: "container_1" } }, "container.id"],
  ["message", { thread: { type: "continue", previous_message_id: "msg_1" } }, "thread.previous_message_id"],
  ["message", inDocument("file_1"), "messages[0].content[0].source.file_id"]
] as const)("%s with %j works only for the key that made it", ([call, fields, param]) =>
  Effect.gen(function* () {
    const gateway = yield* serve(config, script)
    const before = yield* gateway[call](fields, as("a"))
    yield* gateway[call](call === "message" ? { thread: { type: "create" } } : {}, as("a"))
    const [own, other] = [yield* gateway[call](fields, as("a")), yield* gateway[call](fields, as("b"))]
    expect([before.status, own.status, other.status, gateway.sent.length]).toEqual([404, 200, 404, 2])
    expect(other.json.error.message).toBe(before.json.error.message)
    expect(other.json.error.message).toContain(`${param} names nothing`)
  })
)

it.scoped("an id that a model, a tool or the caller wrote into a reply gives no access, not even to count", () =>
  Effect.gen(function* () {
    const { message, respond } = yield* serve(config, script)
    yield* Effect.all([message({}, as("a")), respond({}, as("a"))])
    expect((yield* respond(inFile(forged.file_id), as("a"))).status).toBe(404)
    for (const path of ["/v1/messages", "/v1/messages/count_tokens"])
      expect((yield* message(inDocument(forged.file_id), as("a"), path)).status).toBe(404)
  })
)

it.scoped("the caller's own data may have keys that look like ids", () =>
  Effect.gen(function* () {
    const { message, respond } = yield* serve(config)
    const call = { role: "assistant", content: [{ type: "tool_use", id: "t", name: "a", input: forged }] }
    const schema = { type: "object", default: forged }
    const items = [
      { type: "reasoning", id: "rs_9", encrypted_content: "e" },
      { type: "local_shell_call", action: { env: { container: "docker" } } },
      user([{ type: "input_video_reference", execution: "client", video_id: "clip" }]),
      { type: "message", id: "msg_9", role: "assistant", content: "a" }
    ]
    const replies = [
      yield* message(
        {
          messages: [user("Hi"), call],
          tools: [{ name: "a", input_schema: schema }],
          container: { skills: [{ skill_id: "pptx" }] }
        },
        as("a")
      ),
      yield* respond(
        { input: items, metadata: forged, tools: [{ type: "function", name: "a", parameters: schema }] },
        as("a")
      )
    ]
    expect(replies.map(({ status }) => status)).toEqual([200, 200])
  })
)

it.scoped("what the operator made works for a key that it is granted to, and on a gateway without keys", () =>
  Effect.gen(function* () {
    const search = { tools: [{ type: "file_search", vector_store_ids: ["vs_1"] }] }
    const [keyed, open] = [yield* serve(config), yield* serve(configOf([row("responses")]))]
    const replies = [keyed.respond(search, as("granted")), keyed.respond(search, as("a")), open.respond(search)]
    expect((yield* Effect.all(replies)).map(({ status }) => status)).toEqual([200, 404, 200])
    expect((yield* keyed.respond({ prompt: { id: "pmpt_1" } }, as("granted"))).json.error.param).toBe("prompt.id")
  })
)

it.scoped("a grant that is taken back no longer holds, though replies have named its id", () =>
  Effect.gen(function* () {
    let storedIds = ["conv_1"]
    const { respond, reload } = yield* serve(
      Effect.sync(() => ({ ...config, keys: [keyFor("a", { storedIds })] })),
      script
    )
    expect((yield* respond({ conversation: "conv_1" }, as("a"))).status).toBe(200)
    storedIds = []
    yield* reload
    expect((yield* respond({ conversation: "conv_1" }, as("a"))).status).toBe(404)
  })
)

it.scoped("a streamed response is its key's by the time it ends, also after a restart", () =>
  Effect.gen(function* () {
    const stored = { ...config, database: yield* scratchFile("heddle.db") }
    yield* Effect.scoped(Effect.flatMap(serve(stored), ({ respond }) => respond({ stream: true }, as("a"))))
    const { respond } = yield* serve(stored)
    const replies = yield* Effect.forEach(["a", "b"], (id) => respond({ previous_response_id: "resp_1" }, as(id)))
    expect(replies.map(({ status }) => status)).toEqual([200, 404])
  })
)
