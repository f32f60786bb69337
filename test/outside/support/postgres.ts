import { execFile, execFileSync } from "node:child_process"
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
  const run = async (program: string, ...args: Array<string>) =>
    (await promisify(execFile)(join(binaries, program), args, { cwd: folder.path, env: { LC_ALL: "C" }, ...owner }))
      .stdout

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
  const settings = `-p ${port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c fsync=${fsync}`
  const start = () => run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", settings)
  /** Without a goodbye to its clients, as in a crash. */
  const stop = () => run("pg_ctl", "stop", "-D", "data", "-m", "immediate")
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
      if (existsSync(join(folder.path, "data/postmaster.pid"))) await stop()
      folder.remove()
    }
  }
}
