// Light or dark: the system's choice, until the user makes another.

const ITEM = "heddle theme"
const system = matchMedia("(prefers-color-scheme: dark)")

const systemTheme = () => (system.matches ? "dark" : "light")

const apply = () => {
  document.documentElement.style.colorScheme = localStorage.getItem(ITEM) ?? ""
}

export const otherTheme = () => ((localStorage.getItem(ITEM) ?? systemTheme()) === "dark" ? "light" : "dark")

/** To choose the system's theme is to follow the system again. */
export const toggleTheme = () => {
  if (otherTheme() === systemTheme()) localStorage.removeItem(ITEM)
  else localStorage.setItem(ITEM, otherTheme())
  apply()
}

/** @param {() => void} listener */
export const onSystemTheme = (listener) => system.addEventListener("change", listener)

apply()
