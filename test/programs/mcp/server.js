// A server of the official SDK, over stdio. With "stubborn", it outlives its input and ignores SIGTERM.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js"
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js"
import { writeSync } from "node:fs"

if (process.argv.includes("stubborn")) {
  process.on("SIGTERM", () => {})
  setInterval(() => {}, 1000)
}

const server = new McpServer({ name: "test", version: "1" })
const say = (value) => ({ content: [{ type: "text", text: JSON.stringify(value) }] })
const state = { waiting: 0, cancelled: 0 }

server.registerTool("about", {}, () => say({ pid: process.pid, cwd: process.cwd(), env: process.env, ...state }))
server.registerTool("crash", {}, () => process.exit(3))
server.registerTool("noisy", {}, async () => {
  await new Promise((resolve) => process.stderr.write("x".repeat(4_000_000), resolve))
  writeSync(1, 'A stray line\n{"level":"info"}\n')
  return say("done")
})
server.registerTool("wait", {}, ({ signal }) => {
  state.waiting++
  return new Promise(() => signal.addEventListener("abort", () => state.cancelled++))
})

await server.connect(new StdioServerTransport())
