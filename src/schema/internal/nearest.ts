const fold = (name: string): string =>
  name
    .slice(0, 100)
    .toLowerCase()
    .replace(/[_\-\s]/g, "")

const editDistance = (a: string, b: string): number => {
  let row = Array.from({ length: b.length + 1 }, (_, column) => column)
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1]
    for (let j = 0; j < b.length; j++) {
      next.push(Math.min(row[j]! + (a[i] === b[j] ? 0 : 1), row[j + 1]! + 1, next[j]! + 1))
    }
    row = next
  }
  return row[b.length]!
}

/** The candidates that `name` most resembles, best first. Case, `_` and `-` are ignored. */
export const nearest = (name: string, candidates: Iterable<string>, count: number): ReadonlyArray<string> =>
  Array.from(candidates, (candidate) => ({ candidate, distance: editDistance(fold(name), fold(candidate)) }))
    .sort((a, b) => a.distance - b.distance)
    .slice(0, count)
    .map(({ candidate }) => candidate)

/** A sentence that suggests what `name` was meant to be, or lists the choices when none is close. */
export const suggestName = (name: string, candidates: ReadonlyArray<string>): string => {
  const [best] = nearest(name, candidates, 1)
  if (best === undefined) return "There are none."
  const close = editDistance(fold(name), fold(best)) <= Math.max(1, best.length / 3)
  return close ? `Did you mean "${best}"?` : `Use one of: ${candidates.join(", ")}.`
}
