// Installs the runtimes once, outside the project: Node from conda-forge, the others from their makers' npm packages.
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs"
import { homedir } from "node:os"
import { join } from "node:path"
import { run } from "../support/processes.js"

/** docs/reference/runtimes.md lists these. */
export const RUNTIMES = [
  { name: "node", version: "20.20.2" },
  { name: "node", version: "22.22.3" },
  { name: "node", version: "24.16.0" },
  { name: "node", version: "26.10.0" },
  { name: "deno", version: "2.9.6" },
  { name: "bun", version: "1.5.0" },
  { name: "workerd", version: "1.20261217.1" }
] as const

export type Runtime = (typeof RUNTIMES)[number]

const CACHE = join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "heddle-runtimes")

/** Gives the path of the runtime's program. */
export const install = async ({ name, version }: Runtime): Promise<string> => {
  const folder = join(CACHE, `${name}-${version}`)
  // It tells a whole install from one that was interrupted.
  const marker = join(folder, ".installed")
  if (!existsSync(marker)) {
    rmSync(folder, { recursive: true, force: true })
    mkdirSync(CACHE, { recursive: true })
    const command =
      name === "node"
        ? ["micromamba", "create", "-yq", "-p", folder, "--override-channels", "-c", "conda-forge", `nodejs=${version}`]
        : ["npm", "install", "--prefix", folder, "--no-audit", "--no-fund", `${name}@${version}`]
    await run(CACHE, ...command)
    writeFileSync(marker, "")
  }
  return join(folder, name === "node" ? "bin" : "node_modules/.bin", name)
}

/** Starts a program with no key or proxy of the machine's, and with its update checks and crash reports off. */
export const isolated = (home: string, variables: Record<string, string> = {}): ReadonlyArray<string> => [
  "env",
  "-i",
  ...Object.entries({
    PATH: process.env.PATH,
    HOME: home,
    NO_COLOR: "1",
    DO_NOT_TRACK: "1",
    DENO_NO_UPDATE_CHECK: "1",
    ...variables
  }).map(([name, value]) => `${name}=${value}`)
]
