// The MCP server of coding-agent.ts. Its project is in memory, so the example changes no file.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js"
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js"
import { runInNewContext } from "node:vm"
import { z } from "zod"

const files = { "sum.js": "const sum = (a, b) => a - b" }

const server = new McpServer({ name: "workspace", version: "1.0.0" })
const path = z.enum(Object.keys(files))
const say = (text) => ({ content: [{ type: "text", text }] })

server.registerTool("read_file", { description: "Read a file", inputSchema: { path } }, ({ path }) => say(files[path]))

server.registerTool(
  "edit_file",
  { description: "Replace some text in a file", inputSchema: { path, from: z.string(), to: z.string() } },
  ({ path, from, to }) => {
    if (!files[path].includes(from)) throw new Error(`${path} does not contain that text.`)
    files[path] = files[path].replace(from, () => to)
    return say("Edited.")
  }
)

server.registerTool("run_tests", { description: "Run the project's tests" }, () =>
  say(runInNewContext(`${files["sum.js"]}; sum(2, 3)`) === 5 ? "The tests pass." : "sum(2, 3) is not 5.")
)

await server.connect(new StdioServerTransport())
