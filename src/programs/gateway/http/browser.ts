// What keeps web pages out, and lets the listed ones in.
import { isLoopback } from "../config/listen.js"
import { GatewayError } from "../refusal.js"
import type { Exchange } from "./exchange.js"

const EXPOSED = [
  ...["X-Cache", "X-Cache-Age", "X-Cache-Write-Cost", "X-Cache-Read-Cost", "X-Cache-Total-Cost"],
  ...["X-RateLimit-Limit", "X-RateLimit-Remaining", "X-RateLimit-Reset", "Retry-After"],
  ...["X-Request-Id", "X-Heddle-Unenforced-Fields", "X-Heddle-Simulated"]
].join(", ")

const isListed = ({ request: { headers }, generation }: Exchange): boolean =>
  headers.origin !== undefined && (generation.config.cors ?? []).some((it) => it === "*" || it === headers.origin)

/** Without keys, being on this machine is the only credential, and any page in its browser has that. */
export const strangerRefusal = (exchange: Exchange): GatewayError | undefined => {
  const { headers, socket } = exchange.request
  const { host = "", origin } = headers
  const refuse = (what: string, mend: string): GatewayError =>
    new GatewayError({ status: 403, message: `A gateway without keys refuses ${what}. ${mend}` })
  if (exchange.generation.keys.size > 0) return undefined
  if (!isLoopback(socket.remoteAddress ?? "")) return refuse("other machines", "Add keys to its config.")
  if (!isLoopback(host.replace(/:\d+$/, ""))) return refuse("a foreign Host", "Call it as 127.0.0.1 or localhost.")
  return origin === undefined || origin === `http://${host}` || isListed(exchange)
    ? undefined
    : refuse("a foreign Origin", "List the origin under cors in its config.")
}

/** Sets the CORS headers, and tells whether the request was a preflight, which it has then answered. */
export const answerCors = (exchange: Exchange): boolean => {
  const { request, response, generation } = exchange
  if (generation.config.cors !== undefined) response.setHeader("Vary", "Origin")
  if (!isListed(exchange)) return false
  response.setHeader("Access-Control-Allow-Origin", request.headers.origin!)
  response.setHeader("Access-Control-Expose-Headers", EXPOSED)
  if (request.method !== "OPTIONS") return false
  response.writeHead(204, {
    "Access-Control-Allow-Methods": "GET, POST",
    // The SDKs send many headers of their own, and none reaches a provider.
    "Access-Control-Allow-Headers": request.headers["access-control-request-headers"] ?? "",
    "Access-Control-Max-Age": 600
  })
  response.end()
  return true
}
