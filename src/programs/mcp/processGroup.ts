import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process"
import { waitFor } from "./waitFor.js"

/** How long a server has to end after its input is closed, and again after SIGTERM. */
const GRACE_MILLIS = 1000

/** How long the last output of a process that has ended may take to arrive. */
const DRAIN_MILLIS = 100

/** A process with all that it starts, as `npx` and `sh -c` start the real server. */
export interface ProcessGroup {
  readonly child: ChildProcessWithoutNullStreams
  /** Resolves once the process has ended, for whatever reason, and the rest of its group has been killed. */
  readonly ended: Promise<void>
  /** Whether it was still running when its group was killed. */
  readonly wasKilled: () => boolean
  /** Closes its input, then sends SIGTERM, then SIGKILL. */
  readonly stop: () => Promise<void>
}

/**
 * No finalizer runs if this process is killed, and a terminal's Ctrl-C does not reach another group. So a shell waits
 * on a pipe from this process, and kills the group when that closes. Gives the function that calls it off.
 */
const watch = (group: number): (() => void) => {
  const watcher = spawn("/bin/sh", ["-c", `read _; kill -s KILL -- -${group}`], {
    env: {},
    detached: true,
    stdio: ["pipe", "ignore", "ignore"]
  })
  // An image with no shell goes without.
  watcher.on("error", () => {})
  return () => void watcher.kill("SIGKILL")
}

/** Rejects with Node's error if the program cannot be started. */
export const startGroup = async (
  command: string,
  args: ReadonlyArray<string>,
  options: { readonly env: Record<string, string>; readonly cwd: string | undefined }
): Promise<ProcessGroup> => {
  const child = spawn(command, args, { ...options, detached: true })
  const { pid } = child
  if (pid === undefined) return new Promise((_, reject) => child.on("error", reject))
  const stopWatching = watch(pid)
  const pipes = [child.stdin, child.stdout, child.stderr]
  // A broken pipe means that the process has ended, which is reported as such.
  for (const pipe of pipes) pipe.on("error", () => {})

  const signal = (name: NodeJS.Signals): void => {
    try {
      process.kill(-pid, name)
    } catch {
      // Nothing is left of the group.
    }
  }
  // Unlike `exit`, this waits for a server whose wrapper has gone before it.
  const closed = new Promise((resolve) => child.once("close", resolve))

  let wasKilled = false
  const end = async (politely: boolean): Promise<void> => {
    child.stdin.end()
    if (!(await waitFor(closed, politely ? GRACE_MILLIS : DRAIN_MILLIS)) && politely) {
      signal("SIGTERM")
      await waitFor(closed, GRACE_MILLIS)
    }
    wasKilled = child.exitCode === null && child.signalCode === null
    signal("SIGKILL")
    await waitFor(closed, GRACE_MILLIS)
    stopWatching()
    for (const pipe of pipes) pipe.destroy()
  }

  let ending: Promise<void> | undefined
  const ended = new Promise<void>((resolve) => {
    const onDeath = () => resolve((ending ??= end(false)))
    child.once("exit", onDeath)
    child.stdout.once("close", onDeath)
  })
  return { child, ended, wasKilled: () => wasKilled, stop: () => (ending ??= end(true)) }
}
