// A coding agent whose edits wait for approval. It runs offline, and needs the MCP client and its server's packages:
//   npm install @modelcontextprotocol/client@2 @modelcontextprotocol/sdk zod
//   npx tsx examples/coding-agent.ts
import { Console, Effect, Layer } from "effect"
import { Agent, Mcp, Provider, Simulator } from "heddle"
import { fileURLToPath } from "node:url"

const server = fileURLToPath(new URL("workspace-server.js", import.meta.url))

// The simulator plays the model. For the real one, provide an HttpClient in its place.
const replies = [
  { toolCalls: [{ name: "read_file", arguments: { path: "sum.js" } }] },
  { toolCalls: [{ name: "edit_file", arguments: { path: "sum.js", from: "a - b", to: "a + b" } }] },
  { toolCalls: [{ name: "run_tests" }] },
  ({ toolResults }: Simulator.Request) => `The function subtracted, and now it adds. ${toolResults.join()}`
]
const Model = Provider.layer("anthropic/claude-sonnet-5-6").pipe(Layer.provide(Simulator.layer({ replies })))

const program = Effect.gen(function* () {
  // The server gets none of this process's keys, and ends with the scope.
  const workspace = yield* Mcp.stdio({ command: process.execPath, args: [server], needsApproval: ["edit_file"] })
  const coder = Agent.make({ instructions: "Fix the bug, and then run the tests.", toolsets: [workspace] })

  const result = yield* Agent.run(coder, "The test of sum.js fails.").pipe(
    Effect.catchTag("RunSuspended", ({ checkpoint, pending }) =>
      Effect.gen(function* () {
        // A real program shows these to a person. The checkpoint is JSON, so the answer can wait.
        for (const call of pending) yield* Console.log(`Approving ${call.name} ${JSON.stringify(call.arguments)}`)
        const decisions = Object.fromEntries(pending.map(({ id }) => [id, { approved: true }]))
        return yield* Agent.resume(coder, checkpoint, { decisions })
      })
    )
  )
  yield* Console.log(result.output)
  yield* Console.log(`${result.steps} steps cost $${result.cost?.total}.`)
})

await Effect.runPromise(program.pipe(Effect.scoped, Effect.provide(Model)))
