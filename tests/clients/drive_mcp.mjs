// Drives Compass's MCP server with the official TypeScript SDK, and prints what came of it.
import { createRequire } from "node:module";

const [modules, transport, where] = process.argv.slice(2);
const require = createRequire(`${modules}/`);
const sdk = (path) => require(`@modelcontextprotocol/sdk/client/${path}.js`);

const client = new (sdk("index").Client)({ name: "test", version: "1" });
await client.connect(
  transport === "stdio"
    ? new (sdk("stdio").StdioClientTransport)({ command: where, args: ["mcp"], env: process.env })
    : new (sdk("streamableHttp").StreamableHTTPClientTransport)(new URL(where), {
        requestInit: { headers: { authorization: `Bearer ${process.env.COMPASS_KEY}` } },
      }),
);
const call = async (name, given, options) =>
  (await client.callTool({ name, arguments: given }, undefined, options)).structuredContent;

const tools = (await client.listTools()).tools.map((each) => each.name);
const [mail] = (await call("wait_for_messages", {})).messages;
// The SDK cancels a call that runs out of time.
const waiting = call("wait_for_messages", { ackMessageIds: [mail.id], waitSeconds: 30 }, { timeout: 1000 });
const cancelled = await waiting.catch((error) => error.message);
const reply = await call("post_message", { channel: mail.channelId, text: "pong", replyTo: mail.id });
const refusal = await call("post_message", { channel: "nowhere", text: "x" });
console.log(JSON.stringify({ tools, mail, cancelled, reply, refusal }));
await client.close();
