// Whether a request is a stream is said in its body, and the SDKs say it after the messages. So a body that has no room
// in memory has to be put elsewhere to find that out.
import { randomUUID } from "node:crypto"
import { closeSync, openSync, readSync, unlinkSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"

const [QUOTE, BACKSLASH, SPACE, OPEN, CLOSE] = Buffer.from('"\\ {}')

/** Makes a square bracket equal to its curly one. */
const CURLY = 0x20

const STREAM = Buffer.from('"stream":true')

/** A body on disk, in a file that has no name and so cannot outlast the process. Making and using it can throw. */
export class Spool {
  readonly #file: number
  #size = 0
  #depth = 0
  #isInString = false
  #isEscaped = false
  /** How much of `STREAM` the last bytes were. */
  #matched = 0

  constructor() {
    const path = join(tmpdir(), `heddle-${randomUUID()}`)
    this.#file = openSync(path, "wx+", 0o600)
    unlinkSync(path)
  }

  /** Whether what was written so far has `"stream": true` at its top level. */
  get isStream(): boolean {
    return this.#matched === STREAM.length
  }

  #scan(byte: number): void {
    if (!this.#isInString && byte <= SPACE!) return
    const canMatch = this.#matched > 0 || (this.#depth === 1 && !this.#isInString)
    this.#matched = canMatch && byte === STREAM[this.#matched] ? this.#matched + 1 : 0
    if (this.#isEscaped) this.#isEscaped = false
    else if (byte === QUOTE) this.#isInString = !this.#isInString
    else if (this.#isInString) this.#isEscaped = byte === BACKSLASH
    else if ((byte | CURLY) === OPEN) this.#depth++
    else if ((byte | CURLY) === CLOSE) this.#depth--
  }

  write(chunk: Buffer): void {
    writeFileSync(this.#file, chunk)
    this.#size += chunk.length
    for (let at = 0; at < chunk.length && !this.isStream; at++) this.#scan(chunk[at]!)
  }

  read(): Buffer<ArrayBuffer> {
    const body = Buffer.alloc(this.#size)
    readSync(this.#file, body, { position: 0 })
    return body
  }

  close(): void {
    closeSync(this.#file)
  }
}
