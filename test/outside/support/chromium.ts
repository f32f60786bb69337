import { existsSync } from "node:fs"
import { delimiter, join } from "node:path"
import { type Browser, chromium } from "playwright-core"

/** Without these it calls its maker's servers. */
const OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]

export const launchChromium = (): Promise<Browser> => {
  const { CHROMIUM_BIN, PATH = "" } = process.env
  const onPath = PATH.split(delimiter).map((folder) => join(folder, "chromium"))
  const executablePath = CHROMIUM_BIN ?? onPath.find(existsSync)
  if (executablePath === undefined) throw new Error("Chromium is needed. Put chromium on PATH, or set CHROMIUM_BIN.")
  return chromium.launch({ executablePath, args: [...OFFLINE, "--disable-gpu"] })
}
