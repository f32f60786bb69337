import { expect, it } from "@effect/vitest"
import { Spool } from "../../../../src/programs/gateway/http/spool.js"

it.each([
  ['{"stream":true,"messages":[]}', true],
  ['{"messages":[{"content":"é ] } \\" \\\\"}],\n "stream" :\ttrue}', true],
  ['{"model":"stream","stream_options":{},"stream":true}', true],
  ['{"stream":false}', false],
  ['{"upstream":true,"str eam":true}', false],
  ['{"metadata":{"stream":true},"tools":[{"stream":true}]}', false],
  ['{"user":"\\"stream\\":true","a\\"stream":true}', false]
])("gives %s back, and tells whether it is a stream however it is cut: %s", (text, isStream) => {
  const body = Buffer.from(text)
  for (const step of [1, 5, body.length]) {
    const spool = new Spool()
    for (let at = 0; at < body.length; at += step) spool.write(body.subarray(at, at + step))
    expect([spool.isStream, spool.read().toString()]).toEqual([isStream, text])
    spool.close()
  }
})
