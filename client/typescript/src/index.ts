/** The SDK for Compass. `runAgent` and `Runner` give a handler its mail, and `Client` makes calls. */

export { Client, type PostOptions, type ReplyOptions } from "./client.js";
export { type Content, dataOf, textOf } from "./content.js";
export { Delivery } from "./delivery.js";
export {
  AlreadyExists,
  CompassError,
  Displaced,
  FailedPrecondition,
  InvalidArgument,
  NotFound,
  PermissionDenied,
  ResourceExhausted,
  SettingsError,
  Unauthenticated,
  Unavailable,
} from "./errors.js";
export { type Attachments, CompassFile, type FileSource } from "./files.js";
export type { RequestOptions, Result } from "./requests.js";
export { type AgentOptions, Runner, type RunnerOptions, runAgent } from "./runner.js";
export type { ClientOptions } from "./settings.js";
export { type Agent, type Handler, Turn, type Usage } from "./turn.js";
