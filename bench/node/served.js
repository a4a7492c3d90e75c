// The Express adapter beside a handler that verifies and makes one insert, over 64 connections.

import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:net";

import * as common from "./common.js";

const { QUICK, bestOf, deliveries, expectIn, inFlight, newDatabase, openInbox, report } = common;
const [ROUNDS, COUNT] = QUICK ? [2, 1000] : [3, 4000];

function toHttp({ body, headers }) {
  const all = Object.entries({ host: "shop", "content-length": body.length, ...headers });
  const lines = all.map(([name, value]) => `${name}: ${value}\r\n`).join("");
  return Buffer.concat([Buffer.from(`POST / HTTP/1.1\r\n${lines}\r\n`), body]);
}

/** Bare sockets, so that the sender takes little of the machine. Each reply is one packet. */
async function post(port, batch) {
  const sockets = [];
  const micros = await inFlight(batch.map(toHttp), async (request, lane) => {
    const socket = (sockets[lane] ??= connect({ host: "127.0.0.1", port, noDelay: true }));
    socket.write(request);
    const [reply] = await once(socket, "data");
    assert.equal(reply.toString("latin1", 9, 12), "200");
  });
  for (const socket of sockets) socket.destroy();
  return micros;
}

const closers = [];

async function served(kind, url) {
  const server = fork("server.js", [kind, url]);
  const [port] = await once(server, "message");
  const inbox = kind === "paidhook" ? openInbox(url) : null;
  closers.push(
    () => server.disconnect(),
    () => inbox?.close(),
  );
  return async () => {
    const batch = deliveries(COUNT);
    if (inbox) await inFlight(batch, expectIn(inbox));
    return post(port, batch);
  };
}

const times = await bestOf(ROUNDS, {
  onSqlite: await served("paidhook", "sqlite:served.db"),
  onPostgres: await served("paidhook", await newDatabase()),
  "Express + node:sqlite": await served("sqlite", "peer.db"),
  "Express + pg": await served("postgres", await newDatabase()),
});
const { onSqlite, onPostgres, ...peers } = times;
report("receive", "Node", "SQLite, through Express", { paidhook: onSqlite, ...peers });
report("receive", "Node", "PostgreSQL, through Express", {
  paidhook: onPostgres,
  "Express + pg": peers["Express + pg"],
});
for (const close of closers) await close();
