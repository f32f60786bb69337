/** Whether `work` ended in time. It is the real clock that counts, so that clean-up also ends under a `TestClock`. */
export const waitFor = (work: Promise<unknown>, millis: number): Promise<boolean> =>
  new Promise((resolve) => {
    const timer = setTimeout(resolve, millis, false)
    const done = () => (clearTimeout(timer), resolve(true))
    work.then(done, done)
  })
