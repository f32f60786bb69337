export interface Address {
  readonly host: string
  readonly port: number
}

/** A port alone is on loopback. An IPv6 host is written in brackets. */
export const parseListen = (listen: string | number = 8080): Address | undefined => {
  const [, inBrackets, plain, port] = /^(?:\[([\da-f:.]+)\]:|([\w.-]+):)?(\d{1,5})$/i.exec(String(listen)) ?? []
  return Number(port) <= 65535 ? { host: inBrackets ?? plain ?? "127.0.0.1", port: Number(port) } : undefined
}

export const formatAddress = ({ host, port }: Address): string => `${host.includes(":") ? `[${host}]` : host}:${port}`

export const isLoopback = (host: string): boolean => /^(localhost|(::ffff:)?127(\.\d{1,3}){3}|::1|\[::1\])$/i.test(host)
