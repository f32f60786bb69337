// Serves the dashboard's files. They hold no data, so they need no key.
import * as Effect from "effect/Effect"
import { readFile } from "node:fs/promises"
import type { EndpointRequest, RequestContext, WholeReply } from "../pipeline/context.js"

const TYPES = { html: "text/html", css: "text/css", js: "text/javascript", svg: "image/svg+xml" }

const filesOf = (extension: keyof typeof TYPES, names: ReadonlyArray<string>): Array<DashboardFile> =>
  names.map((name) => ({ name: `${name}.${extension}`, type: `${TYPES[extension]}; charset=utf-8` }))

export interface DashboardFile {
  readonly name: string
  readonly type: string
}

const VIEWS = ["budgets", "keyDialogs", "keys", "losses", "overview", "requests", "signIn", "welcome"]

export const PAGE: DashboardFile = filesOf("html", ["index"])[0]!

/** All that the page loads. Each has a route of its own, so no part of a request ever becomes a path on disk. */
export const ASSETS: ReadonlyArray<DashboardFile> = [
  ...filesOf("svg", ["logo"]),
  ...filesOf("css", ["base", "chart", "shell", "table", "views", "widgets"]),
  ...filesOf("js", [
    "api",
    "chart",
    "dialog",
    "dom",
    "format",
    "main",
    "route",
    "shell",
    "store",
    "table",
    "theme",
    "widgets"
  ]),
  ...filesOf(
    "js",
    VIEWS.map((view) => `views/${view}`)
  )
]

const HEADERS = {
  "Content-Security-Policy": [
    "default-src 'none'",
    ...["script-src 'self'", "style-src 'self'", "img-src 'self'", "connect-src 'self'"],
    ...["base-uri 'none'", "form-action 'none'", "frame-ancestors 'none'"],
    // With no policy allowed, innerHTML and its like throw.
    ...["require-trusted-types-for 'script'", "trusted-types 'none'"]
  ].join("; "),
  "Referrer-Policy": "no-referrer",
  "Cache-Control": "no-cache"
}

/** The build puts a copy of `public` beside this module, and another beside the bundled command. */
export const serveFile =
  ({ name, type }: DashboardFile) =>
  ({ replyHeaders }: RequestContext): Effect.Effect<WholeReply> =>
    Effect.promise(async () => {
      Object.assign(replyHeaders, HEADERS)
      return { status: 200, type, body: await readFile(new URL(`public/${name}`, import.meta.url), "utf8") }
    })

/** The page's links are relative, so its URL has to end in a slash. The redirect is relative too, to keep any prefix. */
export const servePage = (context: RequestContext, { path }: EndpointRequest): Effect.Effect<WholeReply> => {
  if (path.endsWith("/")) return serveFile(PAGE)(context)
  context.replyHeaders.Location = "dashboard/"
  return Effect.succeed({ status: 302, type: "text/plain", body: "" })
}
