/** Building and reading what a message holds. */

import { randomBytes, randomUUID } from "node:crypto";
import type { MessageInitShape } from "@bufbuild/protobuf";
import { InvalidArgument } from "./errors.js";
import type { Ask, Message, MessageBlockSchema } from "./gen/compass/v1/comms_pb.js";

export type Block = MessageInitShape<typeof MessageBlockSchema>;
/** A text, or several texts and blocks. */
export type Content = string | readonly (string | Block)[];

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|[-\d][-+.\deE]*/g;
// Begins a string that stands for a bigint, as Node 20's JSON has none.
const BIG = randomUUID();

export function blocksOf(content: Content, data: unknown): Block[] {
  const parts: unknown = typeof content === "string" ? [content].filter(Boolean) : content;
  if (!Array.isArray(parts) || !parts.every((x) => typeof x === "string" || x?.block?.case)) {
    throw new TypeError(
      "Content is a string, or a list of strings and blocks. Send data as `data`.",
    );
  }
  const blocks: Block[] = parts.map((each) =>
    typeof each === "string" ? { block: { case: "text", value: each } } : each,
  );
  if (data !== undefined && data !== null) {
    blocks.push({ block: { case: "dataJson", value: written(data) } });
  }
  return blocks;
}

/** A new copy of its data, or undefined. An integer that a number cannot hold is a bigint. */
export function dataOf(message: Message): unknown {
  for (const { block } of message.blocks) {
    if (block.case !== "dataJson") continue;
    const marked = block.value.replace(STRING_OR_NUMBER, (token) =>
      /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${BIG}${token}"` : token,
    );
    return JSON.parse(marked, (_, value) =>
      typeof value === "string" && value.startsWith(BIG) ? BigInt(value.slice(BIG.length)) : value,
    );
  }
  return undefined;
}

/** Its text and questions. If it has no words, a line names its data and each of its files. */
export function textOf(message: Message): string {
  const paragraphs: string[] = [];
  const lines: string[] = [];
  for (const { block } of message.blocks) {
    if (block.case === "text") paragraphs.push(block.value);
    if (block.case === "ask") paragraphs.push(...questionsOf(block.value));
    if (block.case === "askAnswer") paragraphs.push(...questionsOf(block.value.ask));
    if (block.case === "dataJson") {
      lines.push(`[Data: ${bytes(Buffer.byteLength(block.value))} of JSON]`);
    }
    if (block.case === "file") {
      // It must mention nobody, even if a handler posts it.
      const name = JSON.stringify(block.value.name).replace(/[@\uff20\p{C}]/gu, escaped);
      lines.push(`[File ${name}: ${bytes(block.value.size)}, id ${block.value.id}]`);
    }
  }
  const hasWords = paragraphs.some((each) => each.trim());
  return hasWords || !lines.length ? paragraphs.join("\n\n") : lines.join("\n");
}

/** It leads with the time, so that an author's ids stay at one end of their index. */
export function newRequestId(): string {
  return Date.now().toString(16).padStart(12, "0") + randomBytes(10).toString("hex");
}

/** A reason is often an error's text, which must not make its call fail too. */
export function storable(reason: unknown): string {
  return String(reason).slice(0, 256).replaceAll("\0", " ");
}

/** Rounded up, so that nothing comes early. */
export function spanMs(seconds: number, name: string): bigint {
  if (!(seconds >= 0)) throw new InvalidArgument(`Give \`${name}\` a number of seconds from 0.`);
  return BigInt(Math.ceil(Math.min(seconds * 1000, 2 ** 62)));
}

function written(data: unknown): string {
  const text = JSON.stringify(data, (_, value) => {
    const isLost =
      [Map, Set, Promise, Error].some((each) => value instanceof each) || ArrayBuffer.isView(value);
    if (isLost || (typeof value === "number" && !Number.isFinite(value))) {
      throw new InvalidArgument(
        `The data cannot be written as JSON: it holds ${isLost ? `a ${value.constructor.name}` : value}.`,
      );
    }
    return typeof value === "bigint" ? `${BIG}${value}` : value;
  });
  return text.replace(new RegExp(`"${BIG}(-?\\d+)"`, "g"), "$1");
}

function questionsOf(ask: Ask | undefined): string[] {
  return (ask?.questions ?? []).map((each) => {
    if (ask?.answered) {
      const chosen = each.chosenOptionIds.map(
        (id) => each.options.find((option) => option.id === id)?.label || id,
      );
      const given = [...chosen, each.customText].filter(Boolean).join(", ");
      return `${each.question}\nAnswer: ${given || "(skipped)"}`;
    }
    const options = each.options.map(
      ({ id, label, description }, index) =>
        `${id}) ${label}${description && `: ${description}`}` +
        (each.recommended === index ? " (recommended)" : ""),
    );
    return [each.question + (each.allowMultiple ? " (choose any)" : ""), ...options].join("\n");
  });
}

function bytes(count: number | bigint): string {
  return `${count.toLocaleString("en-US")} byte${Number(count) === 1 ? "" : "s"}`;
}

function escaped(text: string): string {
  return text.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
