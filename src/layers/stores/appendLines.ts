import * as fs from "node:fs"
import { dirname, resolve } from "node:path"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { SetupError } from "../../schema/ModelError.js"
import { fileProblem } from "./fileProblem.js"

const OWNER_ONLY = 0o600
const NEWLINE = 0x0a

/** Adds one value as one line. It throws if the write fails. */
export type Append = (value: object) => void

const endsInMidLine = (fd: number): boolean => {
  const { size } = fs.fstatSync(fd)
  const last = Buffer.alloc(1)
  return size > 0 && fs.readSync(fd, last, 0, 1, size - 1) === 1 && last[0] !== NEWLINE
}

interface OpenFile {
  readonly append: Append
  readonly close: () => void
  /** Whether the path now leads to another file, or to none. */
  readonly isRotated: () => boolean
}

const open = (path: string): OpenFile => {
  fs.mkdirSync(dirname(path), { recursive: true })
  const fd = fs.openSync(path, "a+", OWNER_ONLY)
  const opened = fs.fstatSync(fd, { bigint: true })
  // A terminal or a pipe has no mode worth setting, and cannot be synced or rotated.
  const isFile = opened.isFile()
  let midLine = false
  try {
    if (isFile) fs.fchmodSync(fd, OWNER_ONLY)
    midLine = isFile && endsInMidLine(fd)
  } catch (error) {
    fs.closeSync(fd)
    throw error
  }
  return {
    // One synchronous write in append mode: no line can mix with another, or be lost in a queue when the process dies.
    append: (value) => {
      const line = `${midLine ? "\n" : ""}${JSON.stringify(value)}\n`
      midLine = true
      fs.appendFileSync(fd, line)
      midLine = false
    },
    close: () => {
      try {
        if (isFile) fs.fsyncSync(fd)
      } finally {
        fs.closeSync(fd)
      }
    },
    isRotated: () => {
      if (!isFile) return false
      const named = fs.statSync(path, { bigint: true, throwIfNoEntry: false })
      return named?.ino !== opened.ino || named.dev !== opened.dev
    }
  }
}

/** Looks at the path before each line, since a library cannot claim a signal such as SIGHUP. */
const follow = (path: string): Omit<OpenFile, "isRotated"> => {
  let file = open(path)
  let closed = false
  return {
    append: (value) => {
      if (closed) throw Object.assign(new Error("The file is closed."), { code: "EBADF" })
      const previous = file
      try {
        if (file.isRotated()) file = open(path)
      } finally {
        // If no new file can be opened, the old one is a better place for the line than none.
        try {
          file.append(value)
        } finally {
          if (file !== previous) previous.close()
        }
      }
    },
    close: () => {
      closed = true
      file.close()
    }
  }
}

/**
 * Opens a JSON Lines file for its owner alone, and again whenever it has been renamed or deleted. A line that a crash
 * cut short is left on a line of its own.
 */
export const appendLines = (path: string): Effect.Effect<Append, SetupError, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.try({
      try: () => follow(resolve(path)),
      catch: (error) => new SetupError(fileProblem(path, "written", error))
    }),
    ({ close }) =>
      Effect.try({ try: close, catch: (error) => fileProblem(path, "flushed", error) }).pipe(
        Effect.catchAll(({ message }) => Effect.logWarning(message))
      )
  ).pipe(Effect.map(({ append }) => append))
