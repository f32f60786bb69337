import { isObject, type JsonObject } from "../../../schema/internal/json.js"
import { objectsOf, textOf } from "../../../schema/internal/wire.js"
import { CUT_OFF, type Draft } from "../shared/reply/draft.js"
import type { Reply } from "../shared/reply/reply.js"
import { addPartialArg, type Arguments } from "./partialArgs.js"

export interface CallReader {
  readonly read: (call: JsonObject, providerData: JsonObject | undefined) => void
  /** Marks the call that is still open, if there is one, as cut off. */
  readonly abandon: () => void
}

/**
 * A call comes whole, or on Vertex in pieces that each set one value. Pieces may come in any order, so the arguments
 * are streamed as one delta once they are complete.
 */
export const makeCallReader = (reply: Reply): CallReader => {
  let open: { readonly draft: Draft; args: Arguments } | undefined

  const close = (): void => {
    if (open === undefined) return
    reply.appendJson(open.draft, open.args)
    reply.end(open.draft)
    open = undefined
  }

  const abandon = (): void => {
    if (open !== undefined) open.draft.invalidReason = CUT_OFF
    close()
  }

  const read: CallReader["read"] = (call, providerData) => {
    const name = textOf(call.name)
    if (name !== undefined) abandon()
    // The empty piece that ends a call may follow one that has already ended it.
    else if (open === undefined && Object.keys(call).length === 0) return
    open ??= { draft: reply.open("toolCall"), args: {} }
    if (isObject(call.args)) open.args = { ...open.args, ...(call.args as Arguments) }
    const { draft, args } = open
    reply.identifyCall(draft, textOf(call.id), name)
    draft.providerData ??= providerData
    for (const piece of objectsOf(call.partialArgs)) {
      if (!addPartialArg(args, piece))
        draft.invalidReason = "A piece of the arguments has a path that does not fit the others."
    }
    if (call.willContinue !== true) close()
  }

  return { read, abandon }
}
