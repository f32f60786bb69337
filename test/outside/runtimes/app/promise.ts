// In the app that has heddle-standalone, the test points this import at that.
import { createClient, tool } from "heddle/promise"
import { model, options, Text, unreachable, ValibotText, type Way } from "./way.js"

/** Room for one call at a time, so that concurrent calls wait for each other and wake each other. */
const budget = { tokens: 150_000 }
const settings = { maxTokens: 100_000 }

const client = createClient({ model, ...options, settings, budget, cache: { keepWarm: true } })

const shout = tool({ name: "shout", parameters: Text, run: async ({ text }) => text.toUpperCase() })

const withDatabase = (database: string) => () => createClient({ model, ...options, database }).request("Hi")

export const way: Way = {
  request: async (prompt, signal) => (await client.request(prompt, { signal })).text,
  stream: async (prompt, onText, signal) => {
    for await (const event of client.stream(prompt, { signal }))
      if (event.type === "partDelta") onText(event.delta.text)
  },
  agent: async (prompt) => (await client.run({ tools: [shout], output: Text }, prompt)).output,
  unreachable: () => createClient({ model, ...unreachable }).request("Hi"),
  lacking: [
    () => client.run({ output: ValibotText }, "Hi"),
    withDatabase(unreachable.baseUrl.replace("http", "redis")),
    withDatabase(unreachable.baseUrl.replace("http", "postgres")),
    // heddle itself depends on libsql.
    ...(process.env.WAY === "heddle-standalone" ? [withDatabase("spend.db")] : [])
  ]
}
