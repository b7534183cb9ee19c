import { isMessage, type MessageInitShape } from "@bufbuild/protobuf";
import { Connection } from "./connection.js";
import { type Content, newRequestId, spanMs } from "./content.js";
import { InvalidArgument, NotFound } from "./errors.js";
import { type Attachments, type CompassFile, compose, filesOf } from "./files.js";
import {
  type Message,
  MessageSchema,
  type PostMessageRequestSchema,
} from "./gen/compass/v1/comms_pb.js";
import { Asking, withoutSign } from "./requests.js";
import { type Services, services } from "./services.js";
import { type ClientOptions, type Credentials, credentials, resolveSettings } from "./settings.js";

export interface ReplyOptions extends Attachments {
  /** Readable at once, and delivered on `updateMessage` with `final`. */
  streaming?: boolean;
  /** Makes it one post across restarts of the process too. */
  clientRequestId?: string;
}

export interface PostOptions extends ReplyOptions {
  /** A name. */
  topic?: string;
  createTopic?: boolean;
  delaySeconds?: number;
  expiresInSeconds?: number;
}

type Post = MessageInitShape<typeof PostMessageRequestSchema> & { $typeName?: undefined };

const ID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
const COPY = Symbol();

/** Calls Compass with one key. It connects on first use. */
export class Client extends Asking {
  /** Every RPC, as in `rpc.tasks.createTask({ title })`. Those that may be repeated are retried. */
  readonly rpc: Services;
  readonly #connection: Connection;
  readonly #credentials: Credentials;
  readonly #ownsConnection: boolean;

  constructor(options: ClientOptions = {}) {
    super();
    const copied = (options as { [COPY]?: [Connection, Credentials, AbortSignal?] })[COPY];
    const [connection, own, signal] = copied ?? connect(options);
    this.#connection = connection;
    this.#credentials = own;
    this.#ownsConnection = !copied;
    this.rpc = services(connection.transport(own, signal));
  }

  /** @internal */
  get parts(): { connection: Connection; credentials: Credentials } {
    return { connection: this.#connection, credentials: this.#credentials };
  }

  /** A client for another key on the same connection. It lasts until this one is closed. */
  withKey(key: string, workspace = this.#credentials.workspace): Client {
    return new Client({ [COPY]: [this.#connection, credentials(key, workspace)] } as ClientOptions);
  }

  /** The same, with calls that end when the signal does. */
  withSignal(signal: AbortSignal): Client {
    return new Client({ [COPY]: [this.#connection, this.#credentials, signal] } as ClientOptions);
  }

  close(): void {
    if (this.#ownsConnection) this.#connection.close();
  }

  /** Post once, however often the call is retried. A channel is an id, a name or `@agent`. */
  async post(channel: string, content: Content, options: PostOptions = {}): Promise<Message> {
    const post = await this.#unplaced(content, options);
    post.container = { case: "channelId", value: await this.#channelId(channel) };
    if (options.topic) post.topic = { case: "topicName", value: options.topic };
    post.createTopic = options.createTopic ?? false;
    if (options.expiresInSeconds !== undefined) {
      post.expiresInMs = spanMs(options.expiresInSeconds, "expiresInSeconds") || 1n; // 0 is never.
    }
    if (options.delaySeconds === undefined) return await this.#send(post);
    const { scheduled } = await this.rpc.schedules.schedulePost({
      post,
      clientRequestId: post.clientRequestId ?? "",
      when: { case: "delayMs", value: spanMs(options.delaySeconds, "delaySeconds") },
    });
    return scheduled?.message as Message;
  }

  /** Post in the topic of a message or, where the caller may not, in a DM with its author. */
  async reply(message: Message, content: Content, options: ReplyOptions = {}): Promise<Message> {
    return await this.#sendBeside(message, await this.#unplaced(content, options));
  }

  /** Reply and ack the message, both or neither. A repeat returns the first answer. */
  async finish(message: Message, content: Content, options: Attachments = {}): Promise<Message> {
    const post = await this.#unplaced(content, options);
    return await this.#sendBeside(message, { ...post, finish: true });
  }

  /** A message's files, to be read with this client's key. */
  filesOf(message: Message): CompassFile[] {
    return filesOf(message, this.rpc.files);
  }

  async #unplaced(content: Content, options: ReplyOptions): Promise<Post> {
    return {
      blocks: await compose(this.rpc.files, content, options),
      clientRequestId: options.clientRequestId || newRequestId(),
      streaming: options.streaming ?? false,
    };
  }

  async #channelId(channel: string): Promise<string> {
    if (ID.test(channel)) return channel;
    const request = { channel: { case: "name", value: withoutSign(channel) } } as const;
    return (await this.rpc.comms.getChannel(request)).channel?.id ?? "";
  }

  async #send(post: Post): Promise<Message> {
    return (await this.rpc.comms.postMessage(post)).message as Message;
  }

  async #sendBeside(message: Message, unplaced: Post): Promise<Message> {
    if (!isMessage(message, MessageSchema)) {
      throw new TypeError("A turn answers a delivery, and a client its `message`.");
    }
    const post = { ...unplaced, replyToMessageId: message.id, trace: message.trace };
    try {
      return await this.#send({
        ...post,
        container: { case: "channelId", value: message.channelId },
        topic: { case: "topicId", value: message.topicId },
      });
    } catch (error) {
      // Another worker has that job now, and it must not get two answers.
      const dm = error instanceof NotFound && !message.isJob && (await this.#dmWithAuthor(message));
      if (!dm) throw error;
      return await this.#send({ ...post, container: { case: "channelId", value: dm } });
    }
  }

  async #dmWithAuthor(message: Message): Promise<string | undefined> {
    try {
      const { channel } = await this.rpc.comms.openDM({ peerHandle: authorName(message) });
      // The handle may have passed to another account.
      return channel?.memberAccountIds.includes(message.authorAccountId) ? channel.id : undefined;
    } catch (error) {
      if (error instanceof NotFound || error instanceof InvalidArgument) return undefined;
      throw error;
    }
  }
}

export function authorName(message: Message): string {
  return [message.authorOwnerHandle, message.authorHandle].filter(Boolean).join("/");
}

function connect(options: ClientOptions): [Connection, Credentials] {
  const [endpoint, own] = resolveSettings(options);
  return [new Connection(endpoint, options), own];
}
