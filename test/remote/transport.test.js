import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync } from "node:fs";
import { connect, createSecureServer } from "node:http2";
import { join, relative } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { deferred } from "../../src/base/async.ts";
import { accessOf } from "../../src/remote/access.ts";
import { IncomingCalls } from "../../src/remote/incoming-calls.ts";
import { send } from "../../src/remote/messages.ts";
import { repositoryKey, repositoryQueue, sessionQueue } from "../../src/remote/queues.ts";
import { Server } from "../../src/remote/server.ts";
import { PROTOCOL_VERSION } from "../../src/remote/transport.ts";
import { TASK_TYPE } from "../../src/remote/wire.ts";
import { scratch } from "../support/folders.js";
import { requireProgram } from "../support/prerequisites.js";
import { freePort, sharedTemporal } from "../support/temporal.js";
import { aborted, openSession, REPOSITORY, startWorker } from "./fleet.js";

const temporal = sharedTemporal();
const echo = ({ call, ticket }) => call(ticket);
const OTHER = "git@git.example.invalid:team/other";

/** A connection with which a test plays one end itself. */
function bareServer() {
  const server = new Server(temporal.remote, {});
  onTestFinished(() => server.close());
  return { server, queue: repositoryQueue(temporal.remote.taskQueue, REPOSITORY) };
}

describe("tasks", () => {
  test("a task runs once, also when it is joined after its end", async () => {
    let runs = 0;
    startWorker(temporal.remote, async ({ ticket, attempt }) => ({ ticket, attempt, runs: ++runs }));
    const session = await openSession(temporal.remote);
    const { id, result } = session.start({ ticket: "t", repository: "git@git.example.invalid:team/app" });
    expect(await result).toEqual({ ticket: "t", attempt: 1, runs: 1 });
    expect(await session.start({ id }).result).toEqual(await result);
  });

  test("more tasks than polls all end, within the slots that a worker's repositories share", async () => {
    let [running, most] = [0, 0];
    const full = deferred();
    async function run({ ticket }) {
      most = Math.max(most, ++running);
      if (running === 3) full.resolve();
      await full.promise;
      running--;
      return ticket;
    }
    startWorker(temporal.remote, run, { slots: 3, urls: [REPOSITORY, OTHER, "/idle"] });
    const session = await openSession(temporal.remote);
    const tickets = Array.from({ length: 70 }, (_, index) => index);
    const results = tickets.map(
      (ticket) => session.start({ ticket, repository: ticket % 2 ? REPOSITORY : OTHER }).result,
    );
    expect(await Promise.all(results)).toEqual(tickets);
    expect(most).toBe(3);
  });

  test("an error on the worker, or a result that is too large, fails the task without another attempt", async () => {
    let runs = 0;
    startWorker(temporal.remote, async ({ ticket }) =>
      ++runs && ticket ? "x".repeat(3e6) : Promise.reject(new Error("No disk.")),
    );
    const session = await openSession(temporal.remote);
    await expect(session.start().result).rejects.toThrow(/failed on the worker.*No disk/);
    await expect(session.start({ ticket: 1 }).result).rejects.toThrow("more than 1 MB");
    await expect(session.start({ ticket: "x".repeat(3e6) }).result).rejects.toThrow("at most 1 MB");
    expect(runs).toBe(2);
  });

  test("a worker refuses another protocol version, and a repository that it does not serve", async () => {
    startWorker(temporal.remote, () => expect.unreachable());
    const { server, queue } = bareServer();
    async function refusalOf(id, input) {
      await server.start({ id, type: TASK_TYPE, queue, input, timeouts: { attempt: 60_000 } }, server.closed);
      return (await server.outcome(id, server.closed)).result.failure;
    }
    expect(await refusalOf("newer", { protocol: 99 })).toMatch(
      new RegExp(`version 99, .* protocol version ${PROTOCOL_VERSION}`),
    );
    expect(await refusalOf("stray", { protocol: PROTOCOL_VERSION, repository: OTHER })).toContain(
      `does not serve ${OTHER}`,
    );
  });

  test("a cancel reaches a running task, which still calls and returns, and one that has not started", async () => {
    const started = deferred();
    async function run({ signal, call }) {
      started.resolve();
      return [(await aborted(signal)).why, await call(null)];
    }
    const worker = startWorker(temporal.remote, run, { slots: 1 });
    const session = await openSession(temporal.remote, { timing: { pingMs: 50 } });
    const running = session.start({ onCall: async () => "heard" });
    await started.promise;
    const queued = session.start();
    await queued.notices.has(/Waiting for a free slot/);
    await queued.cancel();
    await expect(queued.result).rejects.toMatchObject({ why: "cancelled" });
    await running.cancel();
    expect(await running.result).toEqual(["cancelled", "heard"]);
    expect(worker.log.all.filter((line) => line.includes("started"))).toHaveLength(1);
  });
});

describe("calls", () => {
  test("a call and its reply may be larger than Temporal allows", async () => {
    const large = 'é"😀'.repeat(400_000);
    startWorker(temporal.remote, async ({ call }) => (await call(large)) === `${large}!`);
    const session = await openSession(temporal.remote);
    expect(await session.start({ onCall: async (text) => `${text}!` }).result).toBe(true);
  });

  test("a handler's error rejects the call, and a call that is withdrawn aborts its handler", async () => {
    const [asked, withdrawn] = [new AbortController(), deferred()];
    startWorker(temporal.remote, async ({ call }) => {
      await call("wait", asked.signal).catch(() => withdrawn.promise);
      return call("fail").catch((error) => error.message);
    });
    async function onCall(call, { signal }) {
      if (call === "fail") throw new Error("No.");
      asked.abort();
      withdrawn.resolve(await aborted(signal));
    }
    expect(await (await openSession(temporal.remote)).start({ onCall }).result).toBe("No.");
  });

  test("a call that is repeated while its handler runs is handled once, and the repeat gets the answer", async () => {
    let handled = 0;
    const onCall = async () => ++handled;
    const calls = new IncomingCalls({ isCurrent: async () => true }, onCall, new AbortController().signal);
    const call = { id: "c", attempt: 1 };
    expect(await Promise.all([calls.take(call), calls.take(call)])).toEqual([{ reply: 1 }, { reply: 1 }]);
  });

  test("an open call is put again to the process that joins the task", async () => {
    startWorker(temporal.remote, echo);
    const first = await openSession(temporal.remote);
    const asked = deferred();
    const { id } = first.start({ ticket: "may I?", onCall: (_, { signal }) => aborted(signal, asked.resolve()) });
    await asked.promise;
    // Its receipt says that the answer will follow. A second task's slow answer shows that this has been sent.
    await first.start({ onCall: () => aborted(AbortSignal.timeout(600)).then(() => null) }).result;
    await first.close();
    const second = await openSession(temporal.remote);
    expect(await second.start({ id, onCall: async (call) => `${call} yes` }).result).toBe("may I? yes");
  });
});

describe("workers that come and go", () => {
  test("a silent worker's task goes to another, and neither its calls nor its result count", async () => {
    const { server, queue } = bareServer();
    const session = await openSession(temporal.remote, { timing: { heartbeatMs: 3000 } });
    const heard = [];
    const task = session.start({ onCall: async (call) => heard.push(call) });
    const frozen = await server.take(queue, server.closed);
    const { runId } = await server.describe(task.id, server.closed);
    const [taken, finish] = [deferred(), deferred()];
    startWorker(temporal.remote, ({ attempt }) => finish.promise.then(() => attempt, taken.resolve()));
    await taken.promise;
    const call = {
      kind: "call",
      id: "c",
      task: task.id,
      worker: "w",
      attempt: 1,
      execution: { runId, attempt: 1 },
      call: "late",
    };
    expect(await send(server, sessionQueue(temporal.remote.taskQueue, "s"), call, server.closed)).toEqual({
      isReplaced: true,
    });
    await expect(frozen.finish({ result: "late" })).rejects.toThrow();
    finish.resolve();
    expect(await task.result).toBeGreaterThan(1);
    expect(heard).toEqual([]);
  });

  test("a worker that drains finishes its task and takes no other, and one that leaves hands its task on", async () => {
    const [started, finish, taken] = [deferred(), deferred(), deferred()];
    const draining = startWorker(temporal.remote, () => finish.promise.then(() => "drained", started.resolve()));
    const session = await openSession(temporal.remote);
    const first = session.start();
    await started.promise;
    draining.drain();
    const second = session.start();
    const leaving = startWorker(temporal.remote, ({ signal }) => aborted(signal, taken.resolve()).then(() => "lost"));
    await taken.promise;
    finish.resolve();
    expect(await first.result).toBe("drained");
    await draining.ended;
    leaving.leave();
    await leaving.ended;
    startWorker(temporal.remote, async () => "taken over");
    expect(await second.result).toBe("taken over");
  });

  test("a queue with no worker says so, and its task is withdrawn unless one comes", async () => {
    startWorker(temporal.remote, () => expect.unreachable(), { urls: [OTHER] });
    const patient = (await openSession(temporal.remote)).start();
    const hasty = (await openSession(temporal.remote, { timing: { firstWorkerMs: 1 } })).start();
    const notice = await patient.notices.has(/No worker/);
    expect(notice).toContain(`${REPOSITORY} on the task queue "${temporal.remote.taskQueue}"`);
    expect(notice).toContain(`covey worker --repo '${REPOSITORY}'`);
    await expect(hasty.result).rejects.toThrow(/No worker serves.*withdrawn/);
    const { server } = bareServer();
    expect(await server.outcome(hasty.id, server.closed)).toMatchObject({ failure: "cancelled" });
    const worker = startWorker(temporal.remote, async () => "done");
    expect(await patient.result).toBe("done");
    expect(worker.log.all.join()).not.toContain(`${hasty.id},`);
  });
});

describe("the server", () => {
  test("one that cannot be reached, and an unknown namespace, are named", async () => {
    const address = `127.0.0.1:${await freePort()}`;
    await expect(openSession({ ...temporal.remote, address })).rejects.toThrow(`${address} cannot be reached`);
    await expect(openSession({ ...temporal.remote, namespace: "nope" })).rejects.toThrow('no namespace "nope"');
  });

  /** Stands in front of the server as Temporal Cloud does: it wants TLS, a client certificate and a key. */
  async function tlsProxy(key) {
    requireProgram("openssl");
    const { root } = scratch();
    const [certFile, keyFile] = [join(root, "cert.pem"), join(root, "key.pem")];
    const subject = [
      "-subj",
      "/CN=temporal.test",
      "-addext",
      "subjectAltName=DNS:temporal.test",
      "-addext",
      "basicConstraints=CA:FALSE",
    ];
    const newKey = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", keyFile];
    execFileSync("openssl", ["req", "-x509", ...newKey, "-out", certFile, ...subject], { stdio: "ignore" });
    const cert = readFileSync(certFile);
    const upstream = connect(`http://${temporal.address}`).on("error", () => {});
    const proxy = createSecureServer({ cert, key: readFileSync(keyFile), ca: cert, requestCert: true });
    proxy.on("stream", (stream, headers) => {
      stream.on("error", () => {});
      const refusal = {
        "content-type": "application/grpc",
        "grpc-status": 16,
        "grpc-message": `bad ${headers.authorization}`,
      };
      if (headers.authorization !== `Bearer ${key}`) return stream.respond(refusal, { endStream: true });
      const request = upstream.request({ ...headers, ":scheme": "http" }).on("error", () => {});
      const trailers = {};
      request.on("trailers", (received) => Object.assign(trailers, received));
      request.on("response", (response) => {
        if (stream.destroyed) return;
        stream.respond(response, "grpc-status" in response ? { endStream: true } : { waitForTrailers: true });
        request.pipe(stream);
      });
      stream.on("wantTrailers", () => stream.sendTrailers(trailers)).on("close", () => request.close(8));
      stream.pipe(request);
    });
    await once(proxy.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void [proxy.close(), upstream.destroy()]);
    const tls = { caFile: certFile, certFile, keyFile, serverName: "temporal.test" };
    return { ...temporal.remote, address: `127.0.0.1:${proxy.address().port}`, tls };
  }

  test("both ends work over TLS with a client certificate and a key, and are told when one is wrong", async () => {
    const env = { TEMPORAL_API_KEY: "dummy-temporal-key" };
    const remote = await tlsProxy(env.TEMPORAL_API_KEY);
    await startWorker(remote, echo, { env }).ready;
    expect(await (await openSession(remote, { env })).start({ onCall: async () => "safe" }).result).toBe("safe");

    const wrong = { env: { TEMPORAL_API_KEY: "dummy-wrong-key" } };
    const refused = await openSession(remote, wrong).catch((error) => error.message);
    expect(refused).toContain("refused the API key in TEMPORAL_API_KEY");
    expect(refused).not.toContain("dummy-wrong-key");
    await expect(startWorker(remote, echo, wrong).ready).rejects.toThrow("refused the API key");
    await expect(openSession(remote)).rejects.toThrow("wants an API key");
    const { caFile, certFile, ...rest } = remote.tls;
    await expect(openSession({ ...remote, tls: { certFile, ...rest } }, { env })).rejects.toThrow(/certificate/);
    await expect(openSession({ ...remote, tls: { caFile, serverName: rest.serverName } }, { env })).rejects.toThrow(
      "remote.tls",
    );
  });

  test("a key implies TLS, and goes in clear only to loopback", () => {
    const env = { TEMPORAL_API_KEY: "dummy" };
    const address = "temporal.example.invalid:7233";
    expect([accessOf({ address }, env).tls, accessOf({ address }, {}).tls]).toEqual([{}, false]);
    expect(accessOf({ address: "127.0.0.1:1", tls: false }, env)).toMatchObject({ tls: false, apiKey: "dummy" });
    expect(() => accessOf({ address, tls: false }, env)).toThrow("in clear");
    expect(() => accessOf({ address: "127.0.0.1.example.invalid", tls: false }, env)).toThrow("in clear");
    expect(() => accessOf({ address, apiKeyEnv: "MINE" }, env)).toThrow("MINE, which is not set");
    expect(() => accessOf({ address, tls: { caFile: join(scratch().root, "none") } }, env)).toThrow(
      "remote.tls.caFile",
    );
  });
});

test("every way to write a repository's URL names the same queue", () => {
  const hub = join(scratch().root, "hub.git");
  mkdirSync(hub);
  const groups = [
    [
      REPOSITORY,
      "https://me:pw@GIT.example.invalid:443/team/app/",
      "git@git.example.invalid:team/app.git",
      "ssh://git@git.example.invalid:22/team/app.git/",
    ],
    [hub, `${hub}/`, `file://${hub}`, relative(".", hub), hub.slice(0, -4)],
    [OTHER],
    ["https://git.example.invalid:8443/team/app"],
  ];
  expect(groups.map((urls) => new Set(urls.map(repositoryKey)).size)).toEqual([1, 1, 1, 1]);
  expect(new Set(groups.flat().map(repositoryKey)).size).toBe(4);
});
