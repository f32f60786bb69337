import { type ChildProcess, execFile, execFileSync, spawn } from "node:child_process"
import { once } from "node:events"
import { chownSync, existsSync, readdirSync, realpathSync, writeFileSync } from "node:fs"
import { delimiter, dirname, join } from "node:path"
import { promisify } from "node:util"
import { freePort, scratchFolder } from "./processes.js"

export const PASSWORD = "dummy-pg-7c1e9b"

const DEBIAN = "/usr/lib/postgresql"

const findBinaries = () => {
  const debian = existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, "bin")) : []
  const initdb = [...(process.env.PATH ?? "").split(delimiter), ...debian]
    .map((folder) => join(folder, "initdb"))
    .find((path) => existsSync(path))
  if (initdb === undefined)
    throw new Error("These tests need PostgreSQL. Install Debian's or conda-forge's postgresql.")
  return dirname(realpathSync(initdb))
}

const idOfNobody = (flag: string) => Number(execFileSync("id", [flag, "nobody"], { encoding: "utf8" }))

/** Starts a server of its own on a free loopback port, with its data in a scratch folder. */
export const startPostgres = async ({ fsync = false } = {}) => {
  const binaries = findBinaries()
  const folder = scratchFolder()
  const port = await freePort()
  // PostgreSQL refuses to run as root.
  const owner = process.getuid?.() === 0 ? { uid: idOfNobody("-u"), gid: idOfNobody("-g") } : undefined
  if (owner) chownSync(folder.path, owner.uid, owner.gid)
  const place = { cwd: folder.path, env: { LC_ALL: "C" }, ...owner }
  const run = async (program: string, ...args: Array<string>) =>
    (await promisify(execFile)(join(binaries, program), args, place)).stdout

  writeFileSync(join(folder.path, "password"), PASSWORD, { mode: 0o644 })
  await run(
    "initdb",
    "-D",
    "data",
    "-U",
    "heddle",
    "--pwfile=password",
    "-A",
    "scram-sha-256",
    "-E",
    "UTF8",
    "--no-sync"
  )
  const settings = [`--port=${port}`, "--listen_addresses=127.0.0.1", "--unix_socket_directories=", `--fsync=${fsync}`]
  // Each gateway may open ten, and many run at once.
  settings.push("--max_connections=300")
  let server: ChildProcess
  // pg_ctl would detach the server, which would then outlive a run that is interrupted.
  const start = () =>
    new Promise<void>((resolve, reject) => {
      let log = ""
      server = spawn(join(binaries, "postgres"), ["-D", "data", ...settings], place)
      server.on("error", reject).on("close", () => reject(new Error(`PostgreSQL did not start:\n${log}`)))
      server.stderr!.setEncoding("utf8").on("data", (text: string) => {
        log += text
        if (log.includes("ready to accept connections")) resolve()
      })
    })
  /** Without a goodbye to its clients, as in a crash. */
  const stop = async () => void (server.kill("SIGQUIT") && (await once(server, "exit")))
  await start()

  const urlOf = (database: string) => `postgres://heddle:${PASSWORD}@127.0.0.1:${port}/${database}`
  const query = async (url: string, sql: string) => (await run("psql", "-XAt", "-c", sql, url)).trim()
  let databases = 0
  return {
    start,
    stop,
    query,
    /** Gives the URL of an empty database. */
    newDatabase: async (options = "") => {
      const name = `test_${++databases}`
      await query(urlOf("postgres"), `CREATE DATABASE ${name} ${options}`)
      return urlOf(name)
    },
    remove: async () => {
      await stop()
      folder.remove()
    }
  }
}
