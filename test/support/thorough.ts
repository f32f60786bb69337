/** With THOROUGH=1, as in .ci/release, wide sweeps run whole and large inputs have their full size. */
export const THOROUGH = Boolean(process.env.THOROUGH)

/** Every `step`th case, or all of them in a thorough run. */
export const sample = <A>(cases: ReadonlyArray<A>, step: number): ReadonlyArray<A> =>
  THOROUGH ? cases : cases.filter((_, at) => at % step === 0)
