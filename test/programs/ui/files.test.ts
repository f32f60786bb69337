import { Effect, Layer, Stream } from "effect"
import { describe, expect, it, vi } from "vitest"
import { Agent, ModelError, Part, Provider, Simulator, Tool, UiStream } from "../../../src/index.js"
import { aiSdkChat } from "./clients.js"
import { call, scripted, start } from "./server.js"

const link = (name: string) => Part.file(`https://files.example/${name}.png`, "image/png")
const refused = Stream.fail(new ModelError.ApiError({ kind: "invalid_request", message: "Cannot read the file." }))
const claude = (replies: Simulator.Options["replies"]) =>
  Layer.provide(Provider.layer("anthropic/claude-sonnet-5-6"), Simulator.layer({ replies }))

describe("a file that the provider no longer takes", () => {
  it("is left out of later requests, while newer files are sent and all stay stored", async () => {
    let hasExpired = false
    const model = claude(({ body }) => {
      const names: ReadonlyArray<string> = JSON.stringify(body).match(/\w+(?=\.png)/g) ?? []
      return hasExpired && names.includes("old") ? { error: { status: 400 } } : { thinking: "Hm.", text: names.join() }
    })
    const server = await start("aiSdk", Agent.make(), model)
    const chat = aiSdkChat(server.url)
    for (const name of ["old", "new"]) await chat.sendMessage({ files: [link(name)] })
    hasExpired = true
    for (const text of ["Hi", "Again"]) await chat.sendMessage({ text })
    expect(chat.texts).toEqual(["old", "old,new", "Hi", "new", "Again", "new"])
    expect(JSON.stringify(await server.load())).toContain("old.png")
    expect(server.logs.join()).not.toContain("files.example")
    await chat.sendMessage({ files: [link("old")] })
    expect(chat.status).toBe("error")
  })

  it("is left out of a tool's result", async () => {
    const draw = Tool.make({ name: "draw", run: () => Effect.succeed(Tool.withFiles("Drawn", link("old"))) })
    const model = scripted([call("draw")], "Done", refused, "Hello")
    const chat = aiSdkChat((await start("aiSdk", Agent.make({ tools: [draw] }), model.layer)).url)
    for (const text of ["Draw", "Hi"]) await chat.sendMessage({ text })
    expect(chat.texts.at(-1)).toBe("Hello")
    expect(JSON.stringify(model.requests[3])).not.toContain("old.png")
  })

  it("is left out of a message that was stopped before the provider could refuse it", async () => {
    const model = scripted(Stream.never, refused, "Hello")
    const chat = aiSdkChat((await start("aiSdk", Agent.make(), model.layer)).url)
    void chat.sendMessage({ files: [Part.file("data:image/png;base64,BROKEN", "image/png")] })
    await vi.waitFor(() => expect(model.requests).toHaveLength(1), { interval: 5, timeout: 20_000 })
    await chat.stop()
    await chat.sendMessage({ text: "Hi" })
    expect(chat.texts).toEqual(["Hi", "Hello"])
    expect(JSON.stringify(model.requests[2])).not.toContain("BROKEN")
  })
})

describe("a file without a media type", () => {
  const NOTES = Buffer.from("Notes").toString("base64")

  it.each([
    [`data:application/octet-stream;base64,${NOTES}`, "text/plain"],
    ["data:image/png;base64,AAAA", "image/png"],
    ["data:;base64,AAAA", "application/octet-stream"],
    ["https://files.example/a", "application/octet-stream"]
  ])("at %s is taken as %s", (url, mediaType) => {
    const message = { id: "1", role: "user" }
    const requests = [
      UiStream.readAiSdk({ id: "chat", messages: [{ ...message, parts: [{ type: "file", url, mediaType: "" }] }] }),
      UiStream.readAgUi({
        threadId: "chat",
        runId: "run",
        messages: [{ ...message, content: [{ type: "document", source: { type: "url", value: url } }] }]
      })
    ]
    for (const request of requests) expect(Effect.runSync(request).prompt!.parts).toMatchObject([{ url, mediaType }])
  })

  it("is explained to the user if the model cannot read it", async () => {
    const chat = aiSdkChat((await start("aiSdk", Agent.make(), claude([]))).url)
    await chat.sendMessage({ files: [{ type: "file", mediaType: "", url: "data:;base64,AAAA" }] })
    expect(chat.error?.message).toBe("The assistant cannot read this kind of file.")
  })
})
