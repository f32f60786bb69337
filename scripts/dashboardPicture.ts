// Takes docs/dashboard.png from `heddle serve --demo`. The page uses the font Inter if it is installed.
import { Effect } from "effect"
import { resolve } from "node:path"
import { launchChromium } from "../test/outside/support/chromium.js"
import { serveWith } from "../test/support/serveProcess.js"

const takePicture = async (url: string) => {
  const browser = await launchChromium()
  try {
    const page = await browser.newPage({ viewport: { width: 1440, height: 900 }, colorScheme: "light" })
    await page.goto(`${url}/dashboard`)
    for (const part of [".chart", ".meters", ".worst"]) await page.locator(part).waitFor()
    // It ends below the three questions.
    const { y, height } = (await page.locator(".leaks").boundingBox())!
    const clip = { x: 0, y: 0, width: 1440, height: y + height + 12 }
    await page.screenshot({ path: "docs/dashboard.png", clip, animations: "disabled" })
  } finally {
    await browser.close()
  }
}

await serveWith(["--import", import.meta.resolve("tsx"), resolve("src/programs/cli/main.ts")], "--demo").pipe(
  Effect.flatMap(({ url }) => Effect.promise(() => takePicture(url))),
  Effect.scoped,
  Effect.runPromise
)
