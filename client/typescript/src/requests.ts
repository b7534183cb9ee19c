/** Asking agents and queues, and waiting for their answers. */

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { type Content, dataOf, spanMs, textOf } from "./content.js";
import { InvalidArgument, NotFound, Unavailable } from "./errors.js";
import { type Attachments, type CompassFile, compose, filesOf } from "./files.js";
import type { Message } from "./gen/compass/v1/comms_pb.js";
import { type RequestOutcome, RequestState } from "./gen/compass/v1/request_pb.js";
import type { Services } from "./services.js";

export interface RequestOptions extends Attachments {
  /** 60 by default. */
  timeoutSeconds?: number;
  /** With the same one, a later call sends nothing, and gives the results of the first. */
  key?: string;
}

export interface Result {
  state: "answered" | "failed" | "expired";
  /** The answer's words. Else why it failed or, if it expired, why the last turn on it did. */
  text: string;
  data: unknown;
  files: CompassFile[];
  /** The whole answer. */
  message?: Message;
}

type Requests = [name: string, contents: readonly Content[]][];

const WAIT_MS = 30_000;
const MOST_IN_A_WAIT = 200;

/** What a `Client` and a `Turn` have in common. A name is an agent's, or `#name` for a queue. */
export abstract class Asking {
  abstract readonly rpc: Services;
  /** @internal Told the ids of replies, to settle them. Without it, the server does at once. */
  protected takeAnswers?(messageIds: string[]): void;

  async request(name: string, content: Content, options: RequestOptions = {}): Promise<Result> {
    const [[result] = []] = await this.#ask([[name, [content]]], options);
    return result as Result;
  }

  /** Several jobs for one agent or queue, each with the same data and files. */
  gather(name: string, jobs: readonly Content[], options?: RequestOptions): Promise<Result[]>;
  /** One request for each name. */
  gather<Name extends string>(
    requests: Record<Name, Content>,
    options?: RequestOptions,
  ): Promise<Record<Name, Result>>;
  async gather(
    to: string | Record<string, Content>,
    next?: readonly Content[] | RequestOptions,
    options: RequestOptions = {},
  ): Promise<unknown> {
    if (typeof to === "string" && Array.isArray(next)) {
      return (await this.#ask([[to, next]], options))[0];
    }
    if (typeof to === "string" || Array.isArray(to) || to instanceof Map) {
      throw new TypeError("Pass an object of content by name, or one name and a list of jobs.");
    }
    const requests: Requests = Object.entries(to).map(([name, content]) => {
      if (isQueue(name) && Array.isArray(content)) {
        throw new TypeError("For a list of jobs, call gather(name, jobs).");
      }
      return [name, [content]];
    });
    const results = await this.#ask(requests, (next ?? {}) as RequestOptions);
    return Object.fromEntries(requests.map(([name], index) => [name, results[index]?.[0]]));
  }

  async #ask(requests: Requests, options: RequestOptions): Promise<Result[][]> {
    const timeoutMs = spanMs(options.timeoutSeconds ?? 60, "timeoutSeconds");
    const key = options.key || randomUUID();
    // All of this before any post, so that a wrong name or type sets nobody to work.
    const prepared = await Promise.all(
      requests.map(async ([name, contents]) => {
        const channelId = await this.#channelOf(name);
        const posts = [];
        for (const [index, content] of contents.entries()) {
          const blocks = await compose(this.rpc.files, content, options);
          posts.push({ channelId, blocks, timeoutMs, key: index ? `${key}\0${index}` : key });
        }
        return { channelId, posts };
      }),
    );
    if (new Set(prepared.map((each) => each.channelId)).size < prepared.length) {
      throw new InvalidArgument("Two of the names are of one agent or queue. Name each once.");
    }
    const posted = await Promise.all(
      prepared.map(async ({ posts }) => {
        const some: (Message | Error)[] = [];
        for (const post of posts) {
          const sending = this.rpc.requests.postRequest(post);
          some.push(await sending.then((each) => each.message as Message, keepRefusal));
        }
        return some;
      }),
    );
    const sent = posted.flat().filter((each): each is Message => !(each instanceof Error));
    const [first] = posted.flat();
    if (first instanceof Error && !sent.length) throw first;
    const results = await this.#results(sent);
    // The others are at work already, so throwing would lose their answers.
    return posted.map((some) =>
      some.map((each) =>
        each instanceof Error
          ? unanswered("failed", each.message)
          : (results.get(each.id) as Result),
      ),
    );
  }

  async #channelOf(name: string): Promise<string> {
    const { channel } = await (isQueue(name)
      ? this.rpc.comms.getChannel({ channel: { case: "name", value: withoutSign(name) } })
      : this.rpc.comms.openDM({ peerHandle: name }));
    return channel?.id ?? "";
  }

  async #results(sent: Message[]): Promise<Map<string, Result>> {
    const results = new Map<string, Result>();
    for (let left = sent; left.length; left = left.filter((each) => !results.has(each.id))) {
      const messageIds = left.slice(0, MOST_IN_A_WAIT).map((each) => each.id);
      try {
        const request = { messageIds, waitMs: WAIT_MS, take: !this.takeAnswers };
        for (const outcome of (await this.rpc.requests.waitForAnswers(request)).outcomes) {
          results.set(outcome.messageId, this.#result(outcome));
          this.takeAnswers?.([outcome.answer?.id ?? [], outcome.otherReplyIds].flat());
        }
      } catch (error) {
        const isOver = left.every((each) => each.deadlineUnixMs <= Date.now());
        if (!(error instanceof Unavailable) || isOver) throw error;
        await sleep(1_000);
      }
    }
    return results;
  }

  #result({ state, answer, reason }: RequestOutcome): Result {
    if (state !== RequestState.ANSWERED || !answer) {
      return unanswered(state === RequestState.EXPIRED ? "expired" : "failed", reason);
    }
    const files = filesOf(answer, this.rpc.files);
    return {
      state: "answered",
      text: textOf(answer),
      data: dataOf(answer),
      files,
      message: answer,
    };
  }
}

export function withoutSign(name: string): string {
  return name.trim().replace(/^[#\uff03]/, "");
}

function isQueue(name: string): boolean {
  return withoutSign(name) !== name.trim();
}

function keepRefusal(error: unknown): Error {
  if (error instanceof InvalidArgument || error instanceof NotFound) return error;
  throw error;
}

function unanswered(state: "failed" | "expired", text: string): Result {
  return { state, text, data: undefined, files: [] };
}
