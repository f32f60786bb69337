import { spawn } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, rmSync } from "node:fs"
import { type AddressInfo, createServer } from "node:net"
import { tmpdir } from "node:os"
import { join } from "node:path"

/** Without what `npm run` adds, which would point a second npm at this project. */
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(npm_|NODE_PATH$|NODE_ENV$)/.test(name))
)

/** Starts a program with `input` as all of its stdin. `ended` gives its exit code and what it wrote. */
export const start = (cwd: string, [program, ...args]: ReadonlyArray<string>, input = "") => {
  const child = spawn(program!, args, { cwd, env })
  const output = { stdout: "", stderr: "" }
  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text: string) => (output[name] += text))
  }
  child.stdin.end(input)
  return { child, ended: once(child, "close").then(() => ({ code: child.exitCode, ...output })) }
}

/** Gives the stdout of a program that must succeed. */
export const run = async (cwd: string, ...command: ReadonlyArray<string>) => {
  const { code, stdout, stderr } = await start(cwd, command).ended
  if (code !== 0) throw new Error(`${command.join(" ")} ended with ${code}:\n${stdout}${stderr}`)
  return stdout
}

export const scratchFolder = () => {
  const path = mkdtempSync(join(tmpdir(), "heddle-"))
  return { path, remove: () => rmSync(path, { recursive: true }) }
}

export const freePort = async () => {
  const probe = createServer().listen(0, "127.0.0.1")
  await once(probe, "listening")
  const { port } = probe.address() as AddressInfo
  await once(probe.close(), "close")
  return port
}
