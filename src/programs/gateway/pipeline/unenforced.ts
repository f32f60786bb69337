import { entriesOf } from "../../../schema/internal/wire.js"
import type { Protocol } from "../../../schema/ModelProfile.js"
import type { InboundCall } from "../inbound/protocol.js"
import type { RequestContext } from "./context.js"

const HEADER = "X-Heddle-Unenforced-Fields"

/** The fields that have no effect on a route that translates. */
export const unenforcedOn = ({ unenforced, options }: InboundCall, protocol: Protocol): ReadonlyArray<string> => {
  if (options.logprobs === undefined || protocol === "openai-chat") return unenforced
  return [...unenforced, ...entriesOf(options.logprobs).map(([name]) => name)].sort()
}

/** The names are the caller's, so they are kept to what is plain and short in a header. */
export const nameUnenforced = ({ replyHeaders }: RequestContext, names: ReadonlyArray<string>): void => {
  const plain = names.slice(0, 50).map((name) => name.slice(0, 64).replace(/[^\w.-]/g, "?"))
  if (plain.length > 0) replyHeaders[HEADER] = plain.join(",")
  else delete replyHeaders[HEADER]
}
