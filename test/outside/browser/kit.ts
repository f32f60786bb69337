import { Effect, Exit, Scope } from "effect"
import type { Browser, Locator, Page } from "playwright-core"
import { expect, onTestFinished } from "vitest"
import { as, configOf, keyFor, marked, row, serve, user, type Wire } from "../../programs/gateway/kit.js"
import { anthropic, json, status } from "../../support/provider.js"

export const run = Effect.runPromise

/** Starts something that lasts until `stop`. */
export const begin = async <A>(effect: Effect.Effect<A, unknown, Scope.Scope>) => {
  const scope = await run(Scope.make())
  return { value: await run(Scope.extend(effect, scope)), stop: () => run(Scope.close(scope, Exit.void)) }
}

export const forThisTest = async <A>(effect: Effect.Effect<A, unknown, Scope.Scope>) => {
  const { value, stop } = await begin(effect)
  onTestFinished(stop)
  return value
}

/** A reply has 10 input and 5 output tokens, and so costs two cents. */
export const priced = row("chat", { prices: { input: 1000, output: 2000 } })

export const HOSTILE = {
  name: `<img src=x onerror="alert(1)">${"W".repeat(150)}`,
  team: `"><script>alert(2)</script>&key=#`,
  model: "<svg/onload=alert(3)>"
}

const CONFIG = configOf(
  [
    priced,
    row("other", { prices: { input: 1000, output: 2000 } }),
    row("third", { model: "acme/odd", providerModel: HOSTILE.model }),
    row("claude", {
      model: "acme/long",
      promptCache: true,
      prices: { input: 3, output: 15, cacheRead: 0.3, cacheWrite: 3.75 }
    })
  ],
  {
    teams: {
      search: { budget: { usd: 10, per: "month" } },
      support: {},
      [HOSTILE.team]: { budget: { tokens: 1000, per: "month" } }
    },
    keys: [
      keyFor("admin", { scopes: ["admin"] }),
      keyFor("ranker", { team: "search", budget: { usd: 0.07, per: "month" } }),
      keyFor("helpdesk", { team: "support" }),
      keyFor("batch")
    ]
  }
)

const MANUAL = "Thread each warp end through one heddle. ".repeat(600)

/** A gateway that has had a little of every kind of traffic. */
export const busyGateway = Effect.gen(function* () {
  const written = { input_tokens: 10, cache_creation_input_tokens: 6000, cache_read_input_tokens: 0, output_tokens: 5 }
  const gateway = yield* serve(CONFIG, {
    other: status(503, { error: { message: "Overloaded" } }),
    claude: json({ ...anthropic.body(), usage: written })
  })
  const data = (path: string) => Effect.map(gateway.get(`/api/v1/${path}`, as("admin")), ({ json }): Wire => json.data)
  const through = (...order: Array<string>) => ({ max_tokens: 5, provider: { order } })

  for (let count = 0; count < 3; count++) yield* gateway.ask(through("chat"), as("ranker"))
  yield* gateway.ask(through("other", "chat"), as("batch"))
  const messages: Array<object> = []
  for (const time of ["09:00", "09:01", "09:02"]) {
    messages.push(user(`A question at ${time}`))
    const system = [marked(`It is ${time}. ${MANUAL}`)]
    yield* gateway.message({ model: "acme/long", system, messages }, as("helpdesk"))
    messages.push({ role: "assistant", content: "ok" })
  }
  const odd = JSON.stringify({ name: HOSTILE.name, id: "odd", team: HOSTILE.team })
  const { key } = (yield* gateway.post(odd, as("admin"), "/api/v1/keys")).json
  yield* gateway.ask({ model: "acme/odd" }, { authorization: `Bearer ${key}` })

  // Requests and losses are written a moment after the replies.
  const isWritten = Effect.zipWith(
    data("admin/requests"),
    data("admin/losses"),
    (requests, losses) => requests.length === 8 && losses.keys[0]?.rootCauses[0]?.requests === 2
  )
  yield* Effect.timeout(Effect.repeat(Effect.delay(isWritten, 50), { until: Boolean }), "20 seconds")
  return { ...gateway, data }
})

/** Chromium reports each of these itself, and tests cause them on purpose. */
const FAILED_CALL = /^Failed to load resource/

const DESKTOP = { width: 1440, height: 900 }

/** One tab serves every test, since to open one takes longer than most tests do. */
export const openTab = async (browser: Browser) => {
  // Its date is not UTC's for most of the day.
  const page = await browser.newPage({ timezoneId: "Pacific/Kiritimati", permissions: ["clipboard-read"] })
  page.setDefaultTimeout(15_000)
  await page.clock.install()
  return page
}

/** The test fails if the page logs anything, opens an alert, calls another origin or puts a key in a URL. */
export const visit = async (page: Page, url: string, { key = "", viewport = DESKTOP } = {}) => {
  const problems: Array<string> = []
  page.on("pageerror", (error) => problems.push(String(error)))
  page.on("dialog", (dialog) => (problems.push(`alert ${dialog.message()}`), void dialog.dismiss()))
  page.on("console", (message) => {
    const isExpected = FAILED_CALL.test(message.text()) && message.location().url.includes("/api/v1/")
    if (!isExpected) problems.push(message.text())
  })
  page.on("request", (request) => {
    const called = request.url()
    if (new URL(called).origin !== new URL(url).origin || /key-of-|hd-/.test(called)) problems.push(called)
  })
  onTestFinished(async () => {
    for (const event of ["pageerror", "dialog", "console", "request"]) page.removeAllListeners(event)
    await page.evaluate("sessionStorage.clear(); localStorage.clear()")
    await page.unrouteAll()
    await page.goto("about:blank")
    expect(problems).toEqual([])
  })
  await page.setViewportSize(viewport)
  await page.goto(url)
  if (key) await signIn(page, key)
}

export const signIn = async (page: Page, key: string) => {
  await page.getByLabel("Admin key").fill(key)
  await page.keyboard.press("Enter")
}

export const card = (page: Page, name: string) => page.getByRole("region", { name, exact: true })
export const button = (within: Page | Locator, name: string) => within.getByRole("button", { name, exact: true })
export const link = (within: Page | Locator, name: string) => within.getByRole("link", { name, exact: true })

export const eventually = <A>(read: () => Promise<A>) => expect.poll(read, { interval: 20, timeout: 15_000 })

/** What a reader sees, on one line. */
export const textOf = (locator: Locator) =>
  eventually(async () => (await locator.allInnerTexts()).join(" ").replace(/\s+/g, " ").trim())

export const stat = (page: Page, label: string) =>
  page.locator(".stat", { has: page.getByText(label, { exact: true }) }).locator(".figure")

export const namesIn = (page: Page, title: string) => card(page, title).locator("td > .pick > :first-child")

export const goTo = async (page: Page, view: string) => {
  await link(page.getByRole("navigation", { name: "Views" }), view).click()
  await page.getByRole("heading", { level: 1, name: view }).waitFor()
  await eventually(() => page.locator("[aria-busy=true]").count()).toBe(0)
}
