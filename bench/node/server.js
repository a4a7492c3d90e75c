// One Express server that acknowledges a webhook once it is durable: node server.js KIND URL

import { DatabaseSync } from "node:sqlite";

import express from "express";
import { expressHandler } from "paidhook";
import pg from "pg";

import { openInbox, verifyAndParse } from "./common.js";

function storing(insert) {
  const handler = async (request, response) => {
    await insert(verifyAndParse(request.body, request.headers).id, request.body);
    response.end("ok");
  };
  return [express.raw({ type: "application/json" }), handler];
}

const ROUTES = {
  paidhook: (url) => expressHandler(openInbox(url), "shop"),
  sqlite(path) {
    const database = new DatabaseSync(path);
    database.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL");
    database.exec("CREATE TABLE events (id TEXT PRIMARY KEY, body BLOB)");
    const insert = database.prepare("INSERT OR IGNORE INTO events VALUES (?, ?)");
    return storing((id, body) => insert.run(id, body));
  },
  async postgres(connectionString) {
    const pool = new pg.Pool({ connectionString, max: 16 });
    await pool.query("CREATE TABLE events (id text PRIMARY KEY, body bytea)");
    const text = "INSERT INTO events VALUES ($1, $2) ON CONFLICT DO NOTHING";
    return storing((...values) => pool.query({ name: "insert", text, values }));
  },
};

const [kind, url] = process.argv.slice(2);
const server = express()
  .post("/", await ROUTES[kind](url))
  .listen(0, "127.0.0.1", () => process.send(server.address().port));
process.on("disconnect", () => process.exit());
