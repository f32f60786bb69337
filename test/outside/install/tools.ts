import { join } from "node:path"
import { ROOT } from "../../docs/pages.js"
import { THOROUGH } from "../../support/thorough.js"

export const tool = (name: string) => join(ROOT, "node_modules/.bin", name)

/** The compiler of the apps. TypeScript 6 takes several times as long as 7, so only a thorough run uses it. */
export const tsc = THOROUGH ? [tool("tsc")] : [tool("effect-tsgo"), "tsc", "--checkers", "1"]
