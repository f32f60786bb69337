// What a gateway without traffic shows in place of zeros.
import { ROOT } from "../api.js"
import { h } from "../dom.js"
import { linkTo } from "../route.js"
import { snippet } from "../widgets.js"

/** @import { Status } from "../../replies.js" */

/** @param {string} text */
const forShell = (text) => `'${text.replaceAll("'", "'\\''")}'`

/** @param {Status} status */
const curl = ({ exampleModel, hasKeys, demo }) =>
  [
    `curl ${ROOT}v1/chat/completions`,
    ...(hasKeys && !demo ? ['-H "Authorization: Bearer $HEDDLE_KEY"'] : []),
    '-H "Content-Type: application/json"',
    `-d ${forShell(`{"model": ${JSON.stringify(exampleModel)},\n       "messages": [{"role": "user", "content": "Hello"}]}`)}`
  ].join(" \\\n  ")

/** @param {string} title @param {import("../dom.js").Child} text @param {import("../dom.js").Child} code */
const step = (title, text, code) => h("li", h("h3", title), h("p.muted", text), code)

/** @param {Status} status */
export const welcome = (status) =>
  h(
    "section.card.welcome",
    h("h2", "No requests in this range yet"),
    h("p.muted", "Once traffic flows, this page shows what you spend, who is near a limit and where money is lost."),
    h(
      "ol",
      step(
        "Send a request",
        [
          status.hasKeys && [
            "Set HEDDLE_KEY to one of ",
            h("a", { href: linkTo({ view: "keys" }) }, "your keys"),
            ". "
          ],
          "The request shows here within seconds."
        ],
        snippet(curl(status), "the request")
      ),
      step(
        "Point your apps at the gateway",
        "This is the base URL for OpenAI's clients. For Anthropic's, leave out /v1.",
        snippet(`${ROOT}v1`, "the base URL")
      ),
      step(
        "Or look around first",
        "The demo fills a dashboard of its own with simulated traffic.",
        snippet("heddle serve --demo --port 0", "the command")
      )
    )
  )
