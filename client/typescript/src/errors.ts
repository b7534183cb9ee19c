/** One class for each way in which Compass says no. */

import { fromBinary } from "@bufbuild/protobuf";
import { BytesValueSchema, DurationSchema, durationMs } from "@bufbuild/protobuf/wkt";
import { Code, ConnectError } from "@connectrpc/connect";
import { type Detached, DetachReason } from "./gen/compass/v1/delivery_pb.js";

/** Its text names the cause and the cure. */
export class CompassError extends Error {
  override name = this.constructor.name;
}
export class SettingsError extends CompassError {}
export class InvalidArgument extends CompassError {}
/** It does not exist, or the caller may not see it. */
export class NotFound extends CompassError {}
export class AlreadyExists extends CompassError {}
export class FailedPrecondition extends CompassError {}
export class PermissionDenied extends CompassError {}
export class Unauthenticated extends CompassError {}
/** No answer came. The call may or may not have taken effect. */
export class Unavailable extends CompassError {}
/** A newer reader has attached this agent. */
export class Displaced extends CompassError {}
export class ResourceExhausted extends CompassError {
  retryAfterSeconds?: number;
}

const BY_CODE: Partial<Record<Code, typeof CompassError>> = {
  [Code.InvalidArgument]: InvalidArgument,
  [Code.NotFound]: NotFound,
  [Code.AlreadyExists]: AlreadyExists,
  [Code.FailedPrecondition]: FailedPrecondition,
  [Code.PermissionDenied]: PermissionDenied,
  [Code.Unauthenticated]: Unauthenticated,
  [Code.ResourceExhausted]: ResourceExhausted,
};
const BY_DETACH_REASON: Partial<Record<DetachReason, typeof CompassError>> = {
  [DetachReason.DISPLACED]: Displaced,
  [DetachReason.UNAUTHENTICATED]: Unauthenticated,
  [DetachReason.NO_ACCESS]: NotFound,
  [DetachReason.NOT_AN_AGENT]: PermissionDenied,
  [DetachReason.STREAM_FULL]: ResourceExhausted,
};

export function errorOfCall(thrown: unknown, url: string): CompassError {
  const failure = ConnectError.from(thrown);
  if (gotNoAnswer(failure)) {
    return new Unavailable(
      `Compass at ${url} is unavailable. Check that it is running (\`compass up\`), and check ` +
        `COMPASS_URL and COMPASS_TLS. The cause: ${failure.rawMessage}`,
    );
  }
  const error = new (BY_CODE[failure.code] ?? CompassError)(failure.rawMessage);
  for (const detail of failure.details) {
    if (error instanceof ResourceExhausted && "type" in detail && /RetryInfo$/.test(detail.type)) {
      // Its one field is a Duration, which has the same encoding as bytes.
      const delay = fromBinary(DurationSchema, fromBinary(BytesValueSchema, detail.value).value);
      error.retryAfterSeconds = durationMs(delay) / 1000;
    }
  }
  return error;
}

export function errorOfDetach({ reason, detail }: Detached): CompassError | undefined {
  if (reason === DetachReason.REQUESTED) return undefined;
  return new (BY_DETACH_REASON[reason] ?? CompassError)(detail);
}

function gotNoAnswer({ code, metadata }: ConnectError): boolean {
  if ([Code.Unavailable, Code.DeadlineExceeded, Code.Canceled].includes(code)) return true;
  // Compass's own errors have this trailer, and a proxy's do not.
  const mayBeOfProxy = code === Code.Internal || code === Code.Unknown;
  return !metadata.has(mayBeOfProxy ? "grpc-status-details-bin" : "grpc-status");
}
