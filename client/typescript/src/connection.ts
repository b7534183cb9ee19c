/** The connection that a client, its copies and its streams share, and how calls are retried. */

import { setTimeout as sleep } from "node:timers/promises";
import {
  create,
  type DescMethod,
  getOption,
  isFieldSet,
  type Message,
  toBinary,
} from "@bufbuild/protobuf";
import { ConnectError, type Transport } from "@connectrpc/connect";
import { createGrpcTransport, Http2SessionManager } from "@connectrpc/connect-node";
import {
  CompassError,
  errorOfCall,
  InvalidArgument,
  ResourceExhausted,
  Unavailable,
} from "./errors.js";
import { Effect, rules } from "./gen/compass/v1/options_pb.js";
import type { ClientOptions, Credentials, Endpoint } from "./settings.js";

const MOST_REQUEST_BYTES = 4 * 1024 * 1024;

/** A timer that is set for over 24 days, or for Infinity, fires at once. */
export function timerMs(seconds: number): number {
  return Math.ceil(Math.min(seconds, 2_000_000) * 1000);
}

/** Milliseconds before each retry, jittered so that a fleet does not return all at once. */
export function backoff(failures: number): number {
  return Math.min(200 * 2 ** failures, 2_000) * (0.25 + 0.75 * Math.random());
}

export class Connection {
  readonly url: string;
  readonly retryMs: number;
  isClosed = false;
  readonly #timeoutMs: number;
  readonly #session: Http2SessionManager;
  readonly #wire: Transport;

  constructor({ url, tls, ca }: Endpoint, options: ClientOptions) {
    const baseUrl = `${tls ? "https" : "http"}://${url}`;
    this.url = url;
    this.retryMs = (options.retrySeconds ?? 30) * 1000;
    this.#timeoutMs = timerMs(options.timeoutSeconds ?? 30);
    // The server allows a ping every 10 s.
    const pings = { pingIntervalMs: 15_000, pingTimeoutMs: 10_000 };
    this.#session = new Http2SessionManager(baseUrl, pings, { ca });
    this.#wire = createGrpcTransport({ baseUrl, sessionManager: this.#session });
  }

  close(): void {
    this.isClosed = true;
    this.#session.abort();
  }

  /** Its calls have that key, fail with this SDK's errors, and end with `outer`. */
  transport({ key, workspace }: Credentials, outer?: AbortSignal): Transport {
    const prepare = (
      own: AbortSignal | undefined,
      given: ConstructorParameters<typeof Headers>[0],
    ) => {
      const header = new Headers(given);
      if (key) header.set("authorization", `Bearer ${key}`);
      if (workspace) header.set("compass-workspace", workspace);
      return { header, signal: own && outer ? AbortSignal.any([own, outer]) : (own ?? outer) };
    };
    return {
      unary: async (method, own, timeoutMs, given, input, values) => {
        const { header, signal } = prepare(own, given);
        const request = create(method.input, input);
        // gRPC would refuse it before Compass could, and with the status of a rate limit.
        if (toBinary(method.input, request).length > MOST_REQUEST_BYTES) {
          throw new InvalidArgument("The request is over 4 MiB. Split it, or send a file.");
        }
        const limit = timeoutMs ?? this.#timeoutMs + Number("waitMs" in request && request.waitMs);
        return await this.#insist(isSafeToRepeat(method, request), signal, () =>
          this.#wire.unary(method, signal, limit, header, input, values),
        );
      },
      stream: async (method, own, timeoutMs, given, input, values) => {
        const { header, signal } = prepare(own, given);
        try {
          this.#refuseIfOver(signal);
          const response = await this.#wire.stream(
            method,
            signal,
            timeoutMs,
            header,
            input,
            values,
          );
          return { ...response, message: this.#typed(response.message, signal) };
        } catch (thrown) {
          throw this.#error(thrown, signal);
        }
      },
    };
  }

  async #insist<T>(
    isRepeatable: boolean,
    signal: AbortSignal | undefined,
    attempt: () => Promise<T>,
  ): Promise<T> {
    let giveUpAt: number | undefined;
    for (let failures = 0; ; failures++) {
      this.#refuseIfOver(signal);
      try {
        return await attempt();
      } catch (thrown) {
        const error = this.#error(thrown, signal);
        const advised = error instanceof ResourceExhausted ? error.retryAfterSeconds : undefined;
        const mayRepeat = error instanceof Unavailable && (isRepeatable || wasNeverSent(thrown));
        const delay = (advised ?? 0) * 1000 + backoff(failures);
        giveUpAt ??= performance.now() + this.retryMs;
        if (!(mayRepeat || advised !== undefined) || performance.now() + delay > giveUpAt) {
          throw error;
        }
        await sleep(delay);
      }
    }
  }

  async *#typed<T>(frames: AsyncIterable<T>, signal: AbortSignal | undefined): AsyncIterable<T> {
    try {
      yield* frames;
    } catch (thrown) {
      throw this.#error(thrown, signal);
    }
  }

  #error(thrown: unknown, signal: AbortSignal | undefined): CompassError {
    this.#refuseIfOver(signal);
    return errorOfCall(thrown, this.url);
  }

  #refuseIfOver(signal: AbortSignal | undefined): void {
    signal?.throwIfAborted();
    if (this.isClosed) throw new CompassError("This Client is closed. Make a new one.");
  }
}

function isSafeToRepeat(method: DescMethod, request: Message): boolean {
  const { effect, safeToRepeat } = getOption(method, rules);
  const kind = safeToRepeat?.kind;
  if (effect === Effect.READS || kind?.case === "always") return true;
  const field = method.input.fields.find((each) => each.name === kind?.value);
  return field !== undefined && isFieldSet(request, field) === (kind?.case === "withField");
}

function wasNeverSent(thrown: unknown): boolean {
  const { cause } = ConnectError.from(thrown);
  return cause instanceof Error && "code" in cause && cause.code === "ECONNREFUSED";
}
