import { expect, it } from "@effect/vitest"
import { BodyMemory } from "../../../../src/programs/gateway/http/bodyMemory.js"

const MIB = 2 ** 20

/** 40 MiB in all. Sizes are the counted MiB, and a name's first letter is its key. */
const setUp = () => {
  const memory = new BodyMemory()
  const requests: Record<string, object> = {}
  const granted: Array<string> = []
  const of = (name: string) => (requests[name] ??= {})
  const bytes = (size: number) => (size + 1) * MIB
  return {
    reserve: (names: string, size = 10) =>
      names
        .split(" ")
        .every((name) => memory.reserve(of(name), name[0]!, 40 * MIB, bytes(size), () => granted.push(name))),
    release: (name: string) => memory.release(of(name)),
    park: (name: string, size: number) => memory.park(of(name), bytes(size)),
    arrived: (name: string, size: number, parse = () => {}) => memory.arrived(of(name), bytes(size), parse),
    /** Those that have got room since it was last asked. */
    granted: () => granted.splice(0).join(" ")
  }
}

it("gives one key half at most, and all keys no more than there is", () => {
  const { reserve, release, granted } = setUp()
  reserve("a1 a2 a3 b1 c1 d1")
  expect(granted()).toBe("a1 a2 b1 c1")
  release("b1")
  expect(granted()).toBe("d1")
  release("a1")
  expect(granted()).toBe("a3")
})

it.each([
  { whose: "another key", holders: "a1 a2 b1 b2", size: 9, large: "c1", small: "d" },
  { whose: "its own key", holders: "a1 a2", size: 8, large: "a3", small: "as" }
])("lets a body that fits overtake a larger one of $whose", ({ holders, size, large, small }) => {
  const { reserve, release, granted } = setUp()
  reserve(holders, size)
  reserve(large)
  reserve(small, 2)
  expect(granted()).toBe(`${holders} ${small}`)
  release("a1")
  expect(granted()).toBe(large)
})

it.each([
  { whose: "other keys", holders: ["a1", "a2", "b1", "b2"], large: "c1", small: "d" },
  { whose: "its own key", holders: ["a1", "a2"], large: "a3", small: "as" }
])("lets no run of small bodies of $whose starve a large one", ({ holders, large, small }) => {
  const { reserve, release, granted } = setUp()
  reserve(holders.join(" "), 9)
  reserve(large)
  // None of these ever ends, and they would fill all room that comes free.
  for (let at = 0; at < 40; at++) reserve(small + at, 1)
  for (const name of holders) release(name)
  expect(granted().split(" ")).toContain(large)
})

it("holds back what overtakes a waiting body at a quarter of the room", () => {
  const { reserve, release, granted } = setUp()
  reserve("a1 a2 b1 b2", 8)
  reserve("c1")
  reserve("d1 d2 d3", 4)
  release("a1")
  expect(granted()).toBe("a1 a2 b1 b2 d1 d2")
  release("a2")
  expect(granted()).toBe("c1 d3")
})

it("takes back what a body of no stated length did not need", () => {
  const { reserve, arrived, granted } = setUp()
  reserve("a1 a2 a3")
  arrived("a1", 1)
  expect(granted()).toBe("a1 a2")
  arrived("a2", 1)
  expect(granted()).toBe("a3")
})

it("parks a slow upload only while another waits, and only so many that each can still finish", () => {
  const { reserve, release, park, granted } = setUp()
  reserve("a1 a2")
  expect(park("a1", 5)).toBe(false)
  reserve("a3 a4")
  expect([park("a1", 5), park("a2", 5), granted(), park("a3", 5)]).toEqual([true, true, "a1 a2 a3", false])
  reserve("a1 a2")
  for (const name of ["a3", "a4", "a1"]) release(name)
  expect(granted()).toBe("a4 a1 a2")
})

it("refuses a key that has 256 bodies waiting, and no other key", () => {
  const { reserve } = setUp()
  const names = Array.from({ length: 258 }, (_, at) => `a${at}`).join(" ")
  expect([reserve(names), reserve("a258"), reserve("b1")]).toEqual([true, false, true])
})

it("lets the event loop turn between the parsing of two large bodies", async () => {
  const { reserve, arrived } = setUp()
  const steps: Array<string> = []
  reserve("a1 a2")
  arrived("a1", 1, () => (steps.push("a1"), void setImmediate(() => steps.push("others"))))
  await new Promise<void>((resolve) => arrived("a2", 1, () => (steps.push("a2"), resolve())))
  expect(steps).toEqual(["a1", "others", "a2"])
})
