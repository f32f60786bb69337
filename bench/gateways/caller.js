// Starts `heddle serve`, and calls it with a key that may do anything.
import assert from "node:assert/strict"
import { createHash } from "node:crypto"
import { Agent, request } from "node:http"
import { buffer } from "node:stream/consumers"
import { startQuietly } from "../measure.js"
import { KEY } from "../workloads.js"

const sha256 = createHash("sha256").update(KEY).digest("hex")
const keys = [{ id: "bench", sha256, scopes: ["*"], budget: { usd: 1e6, per: "day" } }]
const headers = { "content-type": "application/json", authorization: `Bearer ${KEY}` }

/** As many as a browser opens. */
const BROWSER_SOCKETS = 6

export const withGateway = async (upstream, folder, config, use) => {
  const host = startQuietly("gateways/host.js", "heddle", upstream, folder, JSON.stringify({ keys, ...config }))
  const [browser, client] = [
    new Agent({ keepAlive: true, maxSockets: BROWSER_SOCKETS }),
    new Agent({ keepAlive: true })
  ]
  try {
    const url = await host.next()
    const send = async (path, options, body) => {
      const reply = await new Promise((resolve, reject) =>
        request(url + path, { headers, ...options }, resolve)
          .on("error", reject)
          .end(body)
      )
      const bytes = await buffer(reply)
      if (reply.statusCode !== 200) assert.fail(`${path} gave ${reply.statusCode}: ${bytes}`)
      return bytes
    }
    return await use({
      get: (path) => send(path, { agent: browser }),
      post: (path, body) => send(path, { agent: client, method: "POST" }, body),
      usage: () => (host.send("usage"), host.next())
    })
  } finally {
    for (const agent of [browser, client]) agent.destroy()
    host.stop()
  }
}
