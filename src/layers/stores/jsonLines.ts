import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { identity } from "effect/Function"
import * as Option from "effect/Option"
import type * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { isUtf8 } from "node:buffer"
import * as fs from "node:fs"
import { dirname, resolve } from "node:path"
import { decodeInput } from "../../schema/internal/decodeInput.js"
import { isObject, type Json, parseJson } from "../../schema/internal/json.js"
import { SetupError } from "../../schema/ModelError.js"
import { fileProblem, hasWideCharacters, NOT_UTF8 } from "./fileProblem.js"

export const OWNER_ONLY = 0o600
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

/** Above the largest request and reply that heddle handles. */
export const MAX_LINE_MIB = 256

/** A line that is not blank. `value` is absent when it is not JSON. */
export interface Line {
  /** Counted from 1. */
  readonly line: number
  readonly value: Json | undefined
  readonly isNotUtf8?: boolean
}

/** One character for each byte, so that each line is decoded by itself and a bad one spoils no other. */
export interface RawLine {
  readonly line: number
  readonly raw: string
}

export const parseLine = ({ line, raw }: RawLine): Line => {
  const bytes = Buffer.from(raw, "latin1")
  const text = bytes.toString().trim()
  const value = parseJson(text)
  // A crash may cut a line within a character, which says nothing of the encoding.
  return { line, value, isNotUtf8: value === undefined ? hasWideCharacters(text) : !isUtf8(bytes) }
}

const isBlank = (raw: string): boolean => !/[!-~]/.test(raw) && Buffer.from(raw, "latin1").toString().trim() === ""

/** The lines that are not blank. `name` stands for the bytes in an error. */
export const splitLines = (
  name: string,
  bytes: Stream.Stream<string, SetupError>
): Stream.Stream<RawLine, SetupError> =>
  bytes.pipe(
    Stream.mapAccumEffect(0, (unbroken, text) =>
      unbroken > MAX_LINE_MIB * 2 ** 20
        ? Effect.fail(new SetupError({ message: `${name} has a line of more than ${MAX_LINE_MIB} MiB.` }))
        : Effect.succeed([text.includes("\n") ? 0 : unbroken + text.length, text])
    ),
    Stream.splitLines,
    Stream.zipWithIndex,
    Stream.filterMap(([raw, index]) => (isBlank(raw) ? Option.none() : Option.some({ line: index + 1, raw })))
  )

/** The lines of a JSON Lines file, as they are read. */
export const readLines = (path: string): Stream.Stream<Line, SetupError> => {
  const bytes = Stream.suspend(() =>
    Stream.fromAsyncIterable<string, SetupError>(
      fs.createReadStream(path, "latin1"),
      (error) => new SetupError(fileProblem(path, "read", error))
    )
  )
  return Stream.map(splitLines(path, bytes), parseLine)
}

/**
 * The records of one of our own formats. A line that is not JSON was cut by a crash, and is passed over with a warning.
 * Any other line that does not fit is an error.
 */
export const readRecords = <A>(
  path: string,
  { format, version }: { readonly format: string; readonly version: number },
  schema: Schema.Schema<A>
): Stream.Stream<{ readonly line: number; readonly record: A }, SetupError> => {
  const decode = decodeInput(schema, "ignore")
  const toRecord = (value: Json | undefined): Either.Either<A, string> => {
    if (!isObject(value) || value.format !== format) return Either.left(`it is not a ${format} record.`)
    if (typeof value.version === "number" && value.version > version) {
      return Either.left(
        `it is in version ${value.version} of ${format}, and this heddle reads up to version ${version}. Upgrade heddle.`
      )
    }
    return Either.mapLeft(decode(value, "record"), ({ message }) => message)
  }
  return readLines(path).pipe(
    Stream.mapEffect(({ line, value, isNotUtf8 }) =>
      value === undefined && !isNotUtf8
        ? Effect.as(
            Effect.logWarning(`${path}, line ${line}: it is cut short or not JSON, and was passed over.`),
            Option.none()
          )
        : Effect.mapBoth(isNotUtf8 ? Either.left(`it ${NOT_UTF8}`) : toRecord(value), {
            onFailure: (problem) => new SetupError({ message: `${path}, line ${line}: ${problem}` }),
            onSuccess: (record) => Option.some({ line, record })
          })
    ),
    Stream.filterMap(identity)
  )
}
