import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { aiSdkChat } from "../programs/ui/clients.js"
import { newStore, scripted, shop, start, textsOf } from "../programs/ui/server.js"
import { textOf } from "./samples.js"

/** Of the chat "chat" of the user "ada". */
const KEY = "heddle-session-chat-79ea1552cfd1f70fb2098ab0c960236ead78ce167512a63a17aaae9b8cb964e4"

it("a web chat opens with its browser's ids, and its call can still be approved", async () => {
  const [store, { agent, refunded }] = [newStore(), shop()]
  Effect.runSync(store.set(KEY, textOf("v2/chat.json")))
  const server = await start("aiSdk", agent, scripted("Refunded.").layer, { store })
  const chat = aiSdkChat(server.url, "ada", await server.load())
  expect(chat.messages[0]!.id).toMatch(/^vGsVoLk7Z8yknyc3/)

  await chat.addToolApprovalResponse({ id: chat.approvalIds[0]!, approved: true })
  await chat.sendMessage()
  expect(refunded).toEqual(["7"])
  expect(textsOf(await server.history())).toEqual([
    "Hi",
    "Hello.",
    "Is it done?",
    "It waits.",
    "Refund order 7",
    "Refunded."
  ])
})
