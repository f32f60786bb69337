// Figures and names as reports, commands and alerts show them.

export const formatCount = (number: number, noun: string): string =>
  `${number.toLocaleString("en-US")} ${noun}${number === 1 ? "" : "s"}`

export const formatDollars = (amount: string): string => {
  const value = Math.abs(Number(amount))
  const digits = value >= 1 || value === 0 ? 2 : value >= 0.001 ? 4 : 6
  const shown = value.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits })
  return `${amount.startsWith("-") ? "-" : ""}$${shown}`
}

/** Rounded down, so that a rate just short of a target does not read as the target. */
export const formatPercent = (share: number): string => `${Math.floor(share * 1000 + 1e-9) / 10}%`

/** Escapes control characters, and those that hide text or reverse its direction. */
export const escapeInvisible = (text: string): string =>
  text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (character) =>
    character === "\n" ? "\\n" : `\\u${character.codePointAt(0)!.toString(16).padStart(4, "0")}`
  )
