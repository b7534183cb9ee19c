/** Sending and reading files, a chunk at a time. */

import { randomUUID } from "node:crypto";
import { createReadStream } from "node:fs";
import { rename, rm, stat, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import type { Client } from "@connectrpc/connect";
import { type Block, blocksOf, type Content } from "./content.js";
import type { File, Message } from "./gen/compass/v1/comms_pb.js";
import type { FileService } from "./gen/compass/v1/file_pb.js";

type Service = Client<typeof FileService>;

/** A path, a file of another message, or bytes with a name. */
export type FileSource = string | CompassFile | { name: string; content: Uint8Array };

export interface Attachments {
  /** Any JSON value. It may hold bigints. */
  data?: unknown;
  files?: readonly FileSource[];
}

const CHUNK_BYTES = 1024 * 1024;

export class CompassFile {
  readonly id: string;
  /** Its author's text, so never make a path of it. */
  readonly name: string;
  readonly size: number;
  readonly #service: Service;

  /** @internal */
  constructor(file: File, service: Service) {
    this.id = file.id;
    this.name = file.name;
    this.size = Number(file.size);
    this.#service = service;
  }

  read(): Promise<Buffer> {
    return buffer(this.chunks());
  }

  /** Up to 1 MiB at a time. */
  async *chunks(): AsyncGenerator<Uint8Array> {
    for (let offset = 0; offset < this.size; offset += CHUNK_BYTES) {
      yield (await this.#service.readFile({ fileId: this.id, offset: BigInt(offset) })).data;
    }
  }

  /** A file that is there is replaced only once all has arrived. */
  async save(path: string): Promise<void> {
    const there = await stat(path).catch(() => undefined);
    if (there && !there.isFile()) return await writeFile(path, this.chunks());
    const draft = join(dirname(path), `.compass-${randomUUID()}`);
    try {
      await writeFile(draft, this.chunks(), { mode: there?.mode });
      await rename(draft, path);
    } finally {
      await rm(draft, { force: true });
    }
  }
}

export function filesOf(message: Message, service: Service): CompassFile[] {
  return message.blocks.flatMap(({ block }) =>
    block.case === "file" ? [new CompassFile(block.value, service)] : [],
  );
}

/** All the blocks of a post. Its files are uploaded. */
export async function compose(
  service: Service,
  content: Content,
  { data, files = [] }: Attachments,
): Promise<Block[]> {
  const blocks = blocksOf(content, data);
  if (!Array.isArray(files)) throw new TypeError("`files` is a list.");
  for (const source of files as FileSource[]) {
    if (typeof source === "string") {
      const { size } = await stat(source);
      blocks.push(await upload(service, basename(source), size, createReadStream(source)));
    } else if (source instanceof CompassFile) {
      blocks.push(await upload(service, source.name, source.size, source.chunks()));
    } else if (source.content instanceof Uint8Array) {
      blocks.push(await upload(service, source.name, source.content.length, [source.content]));
    } else {
      throw new TypeError("A file is a path, a CompassFile, or a name with bytes as `content`.");
    }
  }
  return blocks;
}

async function upload(
  service: Service,
  name: string,
  expectedSize: number,
  pieces: AsyncIterable<Uint8Array> | Uint8Array[],
): Promise<Block> {
  const file = { id: "", name, size: 0n };
  const write = async (data: Uint8Array) => {
    const request = {
      fileId: file.id,
      offset: file.size,
      data,
      expectedSize: BigInt(expectedSize),
    };
    file.id = (await service.writeFile(request)).fileId;
    file.size += BigInt(data.length);
  };
  let unsent = Buffer.alloc(0);
  for await (const piece of pieces) {
    unsent = Buffer.concat([unsent, piece]);
    for (; unsent.length >= CHUNK_BYTES; unsent = unsent.subarray(CHUNK_BYTES)) {
      await write(unsent.subarray(0, CHUNK_BYTES));
    }
  }
  if (unsent.length || !file.id) await write(unsent);
  return { block: { case: "file", value: file } };
}
