// The global setup of the install tests. A build replaces dist, so there is one for all of them.
import type { TestProject } from "vitest/node"
import { packBoth } from "../support/tarballs.js"
import { scratchFolder } from "../support/processes.js"

declare module "vitest" {
  interface ProvidedContext {
    readonly tarballs: Awaited<ReturnType<typeof packBoth>>
  }
}

export default async (project: TestProject) => {
  if (process.env.INSTALL_FROM === "git") return undefined
  const scratch = scratchFolder()
  project.provide("tarballs", await packBoth(scratch.path))
  return scratch.remove
}
