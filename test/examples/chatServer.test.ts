import { HttpServer } from "@effect/platform"
import { ConfigProvider, Effect, Logger } from "effect"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { expect, it, onTestFinished } from "vitest"
import { Server } from "../../examples/chat-server.js"
import { aiSdkChat } from "../programs/ui/clients.js"

it("the chat server keeps each customer's chats and budget apart, and across a restart", async () => {
  const folder = mkdtempSync(join(tmpdir(), "heddle-chat-"))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  const withServer = (use: (api: string) => Promise<void>) =>
    HttpServer.addressFormattedWith((url) => Effect.promise(() => use(`${url}/api/chat`))).pipe(
      Effect.provide(Server),
      Effect.provide(Logger.remove(Logger.defaultLogger)),
      Effect.withConfigProvider(
        ConfigProvider.fromJson({ PORT: 0, CHAT_DATA: join(folder, "data"), MONTHLY_USD: 0.02 })
      ),
      Effect.runPromise
    )
  const SPENT = "The budget for this chat is used up."

  await withServer(async (api) => {
    expect(api).toMatch(/^http:\/\/127\.0\.0\.1:/)
    const ada = aiSdkChat(api, "Bearer demo-ada")
    await ada.sendMessage({ text: "Please refund order 7." })
    await ada.answer(true)
    expect(ada.calls).toMatchObject([{ output: { refunded: 42 } }])
    for (let turn = 0; turn < 20 && !ada.error; turn++) await ada.sendMessage({ text: "Thanks. ".repeat(200) })
    expect(ada.error?.message).toBe(SPENT)
  })

  await withServer(async (api) => {
    const [ada, bob, stranger] = ["ada", "bob", "eve"].map((name) => aiSdkChat(api, `Bearer demo-${name}`))
    for (const chat of [ada, bob, stranger]) await chat!.sendMessage({ text: "Hi" })
    expect([ada, bob, stranger].map((chat) => chat!.error?.message)).toEqual([SPENT, undefined, "Please sign in."])
    const load = async (name: string) =>
      (await fetch(`${api}?id=chat`, { headers: { authorization: `Bearer demo-${name}` } })).text()
    expect(await load("ada")).toContain("Please refund order 7.")
    expect(await load("bob")).toMatch(/^(?!.*refund).*Simulated reply to: Hi/)
  })
})
