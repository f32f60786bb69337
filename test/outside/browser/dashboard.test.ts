// One file, so that one browser serves every test.
import { Effect } from "effect"
import { readFileSync } from "node:fs"
import { request } from "node:http"
import type { Locator, Page, Route } from "playwright-core"
import { beforeAll, describe, expect, it } from "vitest"
import { as, configOf, keyFor, listenOnLoopback, serve, type Wire } from "../../programs/gateway/kit.js"
import { launchChromium } from "../support/chromium.js"
import {
  begin,
  busyGateway,
  button,
  card,
  eventually,
  forThisTest,
  goTo,
  HOSTILE,
  link,
  namesIn,
  openTab,
  priced,
  run,
  signIn,
  stat,
  textOf,
  visit
} from "./kit.js"

const ADMIN_KEY = "key-of-admin"
const VIEWS = ["Overview", "Budgets", "Losses", "Requests", "Keys"]

let page: Page
let busy: Effect.Effect.Success<typeof busyGateway>

beforeAll(async () => {
  const [browser, { value, stop }] = await Promise.all([launchChromium(), begin(busyGateway)])
  busy = value
  page = await openTab(browser)
  return () => Promise.all([browser.close(), stop()])
})

const openBusy = (hash = "", options = {}) =>
  visit(page, `${busy.url}/dashboard/${hash}`, { key: ADMIN_KEY, ...options })

const dollars = (amount: string) => `$${Number(amount).toFixed(2)}`

describe("access", () => {
  it("only an admin key signs in, and it is kept for the tab until the sign-out", async () => {
    await visit(page, `${busy.url}/dashboard`)
    await textOf(page.getByRole("main")).toContain("heddle keys add --id admin --scopes admin")
    await signIn(page, "wrong")
    await textOf(page.getByRole("alert")).toBe("This key is not known here.")
    await signIn(page, "key-of-ranker")
    await textOf(page.getByRole("alert")).toContain("lacks the scope admin")
    expect(await page.evaluate("sessionStorage.length")).toBe(0)

    await signIn(page, ADMIN_KEY)
    await stat(page, "Spent").waitFor()
    await page.reload()
    await stat(page, "Spent").waitFor()
    expect(await page.evaluate("[localStorage.length, document.cookie]")).toEqual([0, ""])

    await button(page, "Sign out").click()
    await textOf(page.getByRole("heading")).toBe("Sign in to the gateway")
    expect(await page.evaluate("sessionStorage.length")).toBe(0)
  })

  it("a gateway without keys opens on loopback, says how to begin, and stays open to whoever adds its first key", async () => {
    const gateway = await forThisTest(serve(configOf([priced])))
    await visit(page, `${gateway.url}/dashboard`)
    const [, url, body] = /^curl (\S+).*-d '(.*)'$/s.exec(await page.locator("code").first().innerText())!
    const reply = await fetch(url!, { method: "POST", headers: { "content-type": "application/json" }, body: body! })
    expect(reply.status).toBe(200)
    await button(page, "Refresh").click()
    await textOf(stat(page, "Spent")).toBe("$0.02")
    await textOf(namesIn(page, "By key")).toBe("No key")

    await goTo(page, "Keys")
    await button(page, "Add key").click()
    await textOf(page.getByRole("dialog")).toContain("The first key closes the gateway")
    await page.getByLabel("Name").fill("Operations")
    await page.keyboard.press("Enter")
    await button(page, "Done").click()
    await textOf(card(page, "Keys").locator("tbody")).toMatch(/^Operations You .* admin /)
    expect((await run(gateway.ask())).status).toBe(401)

    await button(page, "Revoke Operations").click()
    await textOf(page.getByRole("dialog")).toContain("You are signed in with this key")
    await button(page, "Revoke key").click()
    await textOf(page.getByRole("heading")).toBe("Sign in to the gateway")
  })

  it("another origin's page cannot read the data, add a key or frame the dashboard", async () => {
    const gateway = await forThisTest(serve(configOf([priced])))
    const other = await forThisTest(
      listenOnLoopback((_, response) =>
        response.setHeader("content-type", "text/html").end(`<iframe src="${gateway.url}/dashboard/"></iframe>`)
      )
    )

    const refusal = page.waitForEvent("console", (message) => message.text().includes("frame-ancestors 'none'"))
    await Promise.all([page.goto(other), refusal])

    const attempt = (path: string, init: RequestInit = {}) =>
      page.evaluate(
        ([url, init]: Wire) =>
          fetch(url, init).then(
            (reply) => reply.text(),
            () => "blocked"
          ),
        [`${gateway.url}/api/v1/${path}`, init]
      )
    const post = { method: "POST", body: JSON.stringify({ name: "intruder" }) }
    expect(await attempt("admin/overview")).toBe("blocked")
    expect(await attempt("keys", { ...post, headers: { "content-type": "application/json" } })).toBe("blocked")
    // This one is sent without asking first.
    await attempt("keys", { ...post, mode: "no-cors" })
    expect(gateway.logs.filter(({ endpoint }) => endpoint === "/api/v1/keys").map(({ status }) => status)).toEqual([
      403, 403
    ])
    expect((await run(gateway.get("/api/v1/keys"))).json).toEqual({ data: [] })
  })

  it("it works behind a proxy that adds a prefix", async () => {
    const proxy = await forThisTest(
      listenOnLoopback((incoming, response) => {
        const { url = "", method, headers } = incoming
        if (!url.startsWith("/llm/")) return response.writeHead(404).end()
        const onward = request(busy.url + url.slice("/llm".length), { method, headers })
        incoming
          .pipe(onward)
          .on("response", (reply) => reply.pipe(response.writeHead(reply.statusCode!, reply.headers)))
      })
    )
    await visit(page, `${proxy}/llm/dashboard#budgets`, { key: ADMIN_KEY })
    await textOf(card(page, "Budgets")).toContain("ranker")
    expect(page.url()).toBe(`${proxy}/llm/dashboard/#budgets`)
  })
})

describe("figures", () => {
  it("the first screen answers the three questions, with the API's figures", async () => {
    await openBusy()
    const [{ total }, losses] = await run(Effect.all([busy.data("admin/overview"), busy.data("admin/losses")]))
    await textOf(stat(page, "Spent")).toBe(`${dollars(total.cost)}+`)
    await textOf(stat(page, "Saved by the cache")).toBe(`−${dollars(total.saved.slice(1))}`)
    await textOf(stat(page, "Requests")).toBe(String(total.requests))
    await textOf(card(page, "What did we spend?")).toContain("Leaves out 1 request with no price")
    await textOf(card(page, "By model").locator("tbody tr").last()).toMatch(/^third\/.* unknown unknown$/)

    await textOf(card(page, "Who is near a limit?").getByRole("listitem").first()).toMatch(
      /^ranker key Near limit 85% \$0\.06 of \$0\.07 a month resets in /
    )

    const [{ summary, fix, lostCost }] = losses.keys[0].rootCauses
    expect(summary).toContain("The system prompt changes")
    const worst = card(page, "Where is money being lost?")
    await textOf(worst.getByRole("listitem")).toContain(`helpdesk support ${dollars(lostCost)} ${summary}`)
    const { y, height } = (await worst.boundingBox())!
    expect(y + height).toBeLessThan(900)

    await link(page, "All root causes").click()
    await textOf(card(page, "Root causes").locator(".fix")).toBe(`Fix ${fix}`)
  })

  it("the tables filter each other, the download follows them, and Back undoes a filter", async () => {
    await openBusy()
    await link(card(page, "By team"), "search").click()
    await textOf(stat(page, "Spent")).toBe("$0.06")
    await textOf(namesIn(page, "By key")).toBe("ranker")
    await textOf(namesIn(page, "By model")).toBe("chat/tiny")
    expect(await namesIn(page, "By team").count()).toBe(4)

    const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Export CSV").click()])
    const csv = await run(busy.get("/api/v1/admin/spend?team=search&by=day,team,key,model&format=csv", as("admin")))
    expect(readFileSync(await download.path(), "utf8")).toBe(csv.text)

    await link(card(page, "By team"), "No team").click()
    await textOf(namesIn(page, "By key")).toBe("batch")
    await page.goBack()
    await textOf(namesIn(page, "By key")).toBe("ranker")
    await link(page, "Remove the filter on team: search").click()
    await textOf(namesIn(page, "By key")).toMatch(/^helpdesk ranker batch /)
    await button(card(page, "By key"), "Name").click()
    await textOf(namesIn(page, "By key")).toMatch(/ batch helpdesk ranker$/)
    await page.getByLabel("Search spend by key").fill("SUPP")
    await textOf(namesIn(page, "By key")).toBe("helpdesk")
  })

  it("a range is whole UTC days, counted from the gateway's today", async () => {
    await openBusy()
    await stat(page, "Spent").waitFor()
    const status = { ...(await run(busy.data("admin/status"))), now: "2024-03-01T23:30:00.000Z" }
    await page.route("**/admin/status", (route) => route.fulfill({ json: { data: status } }))
    const queryAfter = async (control: Locator) =>
      new URL((await Promise.all([page.waitForRequest(/overview/), control.click()]))[0].url()).search
    expect(await queryAfter(button(page, "Refresh"))).toBe("?since=2024-02-01&until=2024-03-02")
    expect(await queryAfter(link(page, "Last month"))).toBe("?since=2024-02-01&until=2024-03-01")
    await button(page, "Custom").click()
    await page.getByLabel("First day").fill("2023-12-30")
    expect(await queryAfter(button(page, "Apply"))).toBe("?since=2023-12-30&until=2024-03-01")
    await textOf(page.locator(".dates")).toBe("Dec 30, 2023 – Feb 29, 2024 UTC")
  })

  it("simulated figures say so", async () => {
    await openBusy()
    await textOf(page.getByRole("banner")).toMatch(/Keys Updated/)
    const status = { ...(await run(busy.data("admin/status"))), simulated: true }
    await page.route("**/admin/status", (route) => route.fulfill({ json: { data: status } }))
    await button(page, "Refresh").click()
    await textOf(page.getByRole("banner")).toContain("Simulated")
  })

  it("a request shows its attempts after a fallback", async () => {
    await openBusy("#requests")
    await page.getByRole("row", { name: "2 attempts" }).getByRole("button").click()
    const attempts = page.getByRole("list", { name: "Attempts" }).getByRole("listitem")
    await textOf(attempts.first()).toMatch(/^other\/tiny .* status 503/)
    await textOf(attempts.last()).toBe("chat/tiny success $0.0200 10 in · 5 out")
  })

  it("hostile names stay text in every view, and in a filter", async () => {
    await openBusy()
    const { name, team, model } = HOSTILE
    const expected = { Overview: [name, team, model], Budgets: [team], Requests: [team, model], Keys: [name, team] }
    for (const [view, names] of Object.entries(expected)) {
      await goTo(page, view)
      for (const text of names) await textOf(page.getByRole("main")).toContain(text)
      expect(await page.locator("main :is(img, script, [onload])").count()).toBe(0)
    }
    // Its model has no price.
    await textOf(card(page, "Keys").getByRole("row", { name })).toContain(" unknown ")
    await goTo(page, "Overview")
    await link(card(page, "By team"), team).click()
    await textOf(namesIn(page, "By key")).toBe(name)
    await textOf(stat(page, "Spent")).toBe("unknown")
  })
})

describe("refreshing", () => {
  it("new figures arrive without disturbing the user, and a failure marks the old ones as stale", async () => {
    const gateway = await forThisTest(serve(configOf([priced])))
    await run(gateway.ask())
    await visit(page, `${gateway.url}/dashboard/`)
    await page.getByLabel("Search spend by model").pressSequentially("ti")
    const scroll = await page.evaluate("scrollY")

    await run(gateway.ask())
    await page.clock.fastForward(10_000)
    await textOf(stat(page, "Spent")).toBe("$0.04")
    await page.keyboard.type("ny")
    expect(await page.getByLabel("Search spend by model").inputValue()).toBe("tiny")
    expect(await page.evaluate("scrollY")).toBe(scroll)

    await page.route("**/admin/overview?*", (route) => route.abort())
    await page.clock.fastForward(10_000)
    await textOf(page.getByRole("status")).toMatch(/^These figures are stale: .* UTC\. The gateway did not answer\.$/)
    await textOf(stat(page, "Spent")).toBe("$0.04")

    // The figures of one range must not pass for those of another.
    await link(page, "7 days").click()
    await textOf(card(page, "What did we spend?")).toBe("What did we spend? The gateway did not answer.")
    await textOf(card(page, "Who is near a limit?")).toContain("No budgets yet")
  })

  it("a late answer does not replace a newer one", async () => {
    await openBusy()
    const held = new Promise<Route>((resolve) => void page.route(/overview\?.*team=search/, resolve))
    await link(card(page, "By team"), "search").click()
    const late = await held
    await link(card(page, "By team"), "support").click()
    await textOf(namesIn(page, "By key")).toBe("helpdesk")
    await Promise.all([page.waitForEvent("requestfinished", (it) => it === late.request()), late.continue()])
    await button(card(page, "By key"), "Name").click()
    expect(await namesIn(page, "By key").allInnerTexts()).toEqual(["helpdesk"])
  })
})

describe("keys", () => {
  it("a key that is added works, can be given another budget, and stops working when it is revoked", async () => {
    const keys = [keyFor("admin", { scopes: ["admin"] })]
    const gateway = await forThisTest(serve(configOf([priced], { keys, teams: { search: {} } })))
    await visit(page, `${gateway.url}/dashboard/#keys`, {
      key: ADMIN_KEY
    })
    await button(page, "Add key").click()
    await page.getByLabel("Name").fill("Nightly evals")
    await page.getByLabel("Team").fill("search")
    await page.getByLabel("Budget in US dollars").fill("25")
    await page.getByLabel("Resets").selectOption("Every week")
    await page.keyboard.press("Tab")
    await button(page.getByRole("dialog"), "Add key").click()

    // As on plain http, where a page has no clipboard API.
    await page.evaluate("window.clipboard = navigator.clipboard; delete Navigator.prototype.clipboard")
    await button(page, "Copy the key").click()
    const secret = await page.evaluate<string>("clipboard.readText()")
    const ask = async () => (await run(gateway.ask({ max_tokens: 5 }, { authorization: `Bearer ${secret}` }))).status
    expect(await ask()).toBe(200)
    await button(page, "Done").click()
    await eventually(() => page.content()).not.toContain(secret)

    await button(page, "Edit Nightly evals").click()
    await page.getByLabel("Budget in US dollars").fill("40")
    await page.getByLabel("keepWarm").selectOption("On")
    await button(page, "Save").click()
    const row = card(page, "Keys").getByRole("row", { name: "Nightly evals" })
    await textOf(row).toContain("search chat:write models:read $0.02 of $40 a week")
    await textOf(card(page, "Changes").locator("tbody")).toContain("cache: keepWarm true")

    await button(page, "Revoke Nightly evals").click()
    await button(page, "Revoke key").click()
    await row.waitFor({ state: "detached" })
    expect(await ask()).toBe(401)
    await textOf(card(page, "Changes").locator("tbody")).toMatch(/Revoked \S+ key:admin .*Changed .*Added /)
  })
})

describe("ways of use", () => {
  const tabTo = async (target: Locator, key = "Tab") => {
    await target.waitFor()
    const focused = target.and(page.locator(":focus-visible"))
    for (let presses = 0; (await focused.count()) === 0; presses++) {
      expect(presses).toBeLessThan(40)
      await page.keyboard.press(key)
    }
  }

  it("the keyboard alone signs in, reads the chart, filters, and opens and closes a dialog", async () => {
    await visit(page, `${busy.url}/dashboard/`)
    await tabTo(page.getByLabel("Admin key"))
    await page.keyboard.type(`${ADMIN_KEY}\n`)

    const chart = page.getByRole("slider", { name: "Spend by day" })
    await tabTo(chart)
    await page.keyboard.press("Home")
    expect(await chart.getAttribute("aria-valuetext")).toMatch(/: no requests$/)
    await page.keyboard.press("End")
    expect(await chart.getAttribute("aria-valuetext")).toMatch(/: spent \$0\.\d\d, saved −\$0\.\d+, \d requests$/)
    await textOf(page.locator(".tooltip:visible")).toContain("Spent $0.")

    await tabTo(link(card(page, "By team"), "search"))
    await page.keyboard.press("Enter")
    await textOf(namesIn(page, "By key")).toBe("ranker")
    await textOf(page.locator(":focus")).toBe("search")

    await tabTo(link(page, "Keys"), "Shift+Tab")
    await page.keyboard.press("Enter")
    await tabTo(button(page, "Add key"))
    await page.keyboard.press("Enter")
    expect(await page.locator("dialog :focus").getAttribute("name")).toBe("name")
    await page.keyboard.press("Escape")
    await textOf(page.locator(":focus")).toBe("Add key")
  })

  it("no view scrolls sideways on a phone", async () => {
    await openBusy("", { viewport: { width: 360, height: 740 } })
    for (const view of VIEWS) {
      await goTo(page, view)
      expect([view, await page.evaluate("document.documentElement.scrollWidth")]).toEqual([view, 360])
    }
  })

  it("the theme follows the system until it is switched, and the choice lasts", async () => {
    await page.emulateMedia({ colorScheme: "dark" })
    await openBusy()
    const red = async () => Number(/\d+/.exec(await page.evaluate("getComputedStyle(document.body).backgroundColor")))
    expect(await red()).toBeLessThan(40)
    await button(page, "Switch to the light theme").click()
    await page.reload()
    expect(await red()).toBeGreaterThan(220)
    await button(page, "Switch to the dark theme").click()
    expect(await red()).toBeLessThan(40)
  })
})
