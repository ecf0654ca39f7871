import { spawn } from "node:child_process";
import { createHash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { request as forward } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { serve } from "./http.js";

/**
 * An MCP server behind OAuth, whose refresh tokens work once. It passes requests on to `upstream`, or has one tool,
 * `whoami`, which answers with the token that it was sent. A test may change the members of what this returns.
 */
export async function serveWithOAuth({ upstream, metadata } = {}) {
  const state = {
    accessTokens: new Set(),
    refreshTokens: new Set(),
    refreshes: 0,
    /** The `Authorization` header of each MCP request, and the query of each visit to the log-in page. */
    seen: [],
    visits: [],
    revoked: [],
    beforeRefresh: async () => {},
    missingScope: "",
    isTokenEndpointDown: false,
  };
  const codes = new Map();

  function issue() {
    const [access_token, refresh_token] = [randomUUID(), randomUUID()];
    state.accessTokens.add(access_token);
    state.refreshTokens.add(refresh_token);
    return [200, { access_token, refresh_token, token_type: "Bearer", expires_in: 3600, scope: "read" }];
  }

  async function token(form) {
    if (state.isTokenEndpointDown) return [503, { error: "temporarily_unavailable" }];
    const refused = [400, { error: "invalid_grant" }];
    if (form.get("grant_type") === "authorization_code") {
      const challenge = createHash("sha256").update(form.get("code_verifier")).digest("base64url");
      return codes.get(form.get("code")) === challenge ? issue() : refused;
    }
    state.refreshes++;
    await state.beforeRefresh();
    return state.refreshTokens.delete(form.get("refresh_token")) ? issue() : refused;
  }

  const routes = {
    "/about": () => [200, { resource: server.url, authorization_servers: [server.url] }],
    "/.well-known/oauth-authorization-server": () => [
      200,
      {
        issuer: server.url,
        authorization_endpoint: `${server.url}/authorize`,
        token_endpoint: `${server.url}/token`,
        registration_endpoint: `${server.url}/register`,
        revocation_endpoint: `${server.url}/revoke`,
        response_types_supported: ["code"],
        ...metadata,
      },
    ],
    "/register": (body) => [201, { ...JSON.parse(body), client_id: "registered" }],
    "/authorize"(_, query) {
      const code = randomUUID();
      codes.set(code, query.get("code_challenge"));
      state.visits.push(Object.fromEntries(query));
      return [302, {}, { location: `${query.get("redirect_uri")}?code=${code}&state=${query.get("state")}` }];
    },
    "/token": (body) => token(new URLSearchParams(body)),
    "/revoke": (body) => [200, { count: state.revoked.push(new URLSearchParams(body).get("token")) }],
  };

  function answer({ id, method, params }, bearer) {
    if (id === undefined) return [202, {}];
    if (method === "tools/call" && state.missingScope)
      return [403, {}, { "www-authenticate": `Bearer error="insufficient_scope", scope="${state.missingScope}"` }];
    const { protocolVersion } = params ?? {};
    const result = {
      initialize: {
        protocolVersion,
        capabilities: { tools: {}, resources: {} },
        serverInfo: { name: "s", version: "1" },
      },
      "tools/list": { tools: [{ name: "whoami", inputSchema: { type: "object" } }] },
      "tools/call": { content: [{ type: "text", text: `You are ${bearer}` }] },
      "resources/list": { resources: [] },
    }[method];
    return [
      200,
      { jsonrpc: "2.0", id, ...(result ? { result } : { error: { code: -32601, message: "No such method" } }) },
    ];
  }

  const server = await serve(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, server.url);
    const reply = ([status, body, headers]) =>
      response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
    if (routes[pathname]) return reply(await routes[pathname](await text(request), searchParams));
    if (pathname.startsWith("/.well-known")) return reply([404, {}]);
    const bearer = request.headers.authorization?.replace("Bearer ", "");
    state.seen.push(bearer);
    if (!state.accessTokens.has(bearer))
      return reply([401, {}, { "www-authenticate": `Bearer resource_metadata="${server.url}/about", scope="read"` }]);
    if (!upstream)
      return reply(request.method === "POST" ? answer(JSON.parse(await text(request)), bearer) : [405, {}]);
    const passed = forward(upstream + request.url, { method: request.method, headers: request.headers }, (answered) =>
      answered.on("error", () => response.destroy()).pipe(response.writeHead(answered.statusCode, answered.headers)),
    );
    request.pipe(passed.on("error", () => response.destroy()));
  });
  return Object.assign(state, { origin: server.url, url: `${server.url}/mcp` });
}

/** Starts the SDK's example server with its OAuth, on loopback. Returns its URL. */
export async function serveSdkExample() {
  const holders = [await serve(), await serve()];
  const [MCP_PORT, MCP_AUTH_PORT] = holders.map((holder) => String(holder.address().port));
  // The example takes over the listening sockets, so that no other test can get their ports in between.
  const onLoopback = `import { on } from "node:events"; import { Server } from "node:net"; const held = new Map();
    for await (const [port, listener] of on(process, "message")) if (held.set(port, listener).size === 2) break;
    let left = 2;
    Server.prototype.listen = function (port) {
      held.get(String(port)).on("connection", (socket) => this.emit("connection", socket));
      if (--left === 0) process.send("up");
      return this;
    };`;
  const example = "node_modules/@modelcontextprotocol/sdk/dist/esm/examples/server/simpleStreamableHttp.js";
  const args = [
    "--import",
    `data:text/javascript,${encodeURIComponent(onLoopback)}`,
    example,
    "--oauth",
    "--oauth-strict",
  ];
  const server = spawn(process.execPath, args, {
    stdio: ["ignore", "ignore", "ignore", "ipc"],
    env: { MCP_PORT, MCP_AUTH_PORT },
  });
  onTestFinished(() => server.kill("SIGKILL"));
  for (const holder of holders) server.send(String(holder.address().port), holder);
  await once(server, "message");
  await Promise.all(holders.map((holder) => once(holder.close(), "close")));
  return `http://localhost:${MCP_PORT}/mcp`;
}
