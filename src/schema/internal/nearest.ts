import { distance as editDistance } from "fastest-levenshtein"

const fold = (name: string): string =>
  name
    .slice(0, 100)
    .toLowerCase()
    .replace(/[_\-\s]/g, "")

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
