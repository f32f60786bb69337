import type * as PgClient from "@effect/sql-pg/PgClient"
import { rethrow } from "../../services/internal/optionalPackage.js"

/** Pass it to `loadOptional` before connecting. */
export const importPgClient = (): Promise<typeof PgClient> => import("@effect/sql-pg/PgClient").catch(rethrow)
