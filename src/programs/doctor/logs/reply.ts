// Reads recorded replies with the providers' own decoders.
import { protocols } from "../../../layers/providers/protocols.js"
import type { Decoder } from "../../../layers/providers/shared/protocol.js"
import { Reply } from "../../../layers/providers/shared/reply/reply.js"
import type { Address } from "../../../schema/cache/address.js"

/** `feed` hands the decoder what was recorded. A reply that breaks off keeps what it had shown. */
export const decodeReply = (
  { protocol, nativeProtocol }: Pick<Address, "protocol" | "nativeProtocol">,
  feed: (decoder: Decoder, reply: Reply) => void
): Reply => {
  const name = nativeProtocol ?? protocol
  const reply = new Reply(name, (tool) => tool)
  const decoder = protocols.get(name)!.decoder(reply)
  feed(decoder, reply)
  if (reply.failure === undefined && reply.progress !== "partial") decoder.finish?.()
  return reply
}
