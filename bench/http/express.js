// The usual handlers, each with one insert. node express.js DATABASE_URL SECRET

import express from "express";
import pg from "pg";
import Stripe from "stripe";

const [connectionString, secret] = process.argv.slice(2);
const pool = new pg.Pool({ connectionString, max: 16 });
await pool.query("CREATE TABLE events (id text PRIMARY KEY, body bytea)");
await pool.query("CREATE TABLE orders (reference text PRIMARY KEY, amount numeric, currency text)");
const text = "INSERT INTO events VALUES ($1, $2) ON CONFLICT DO NOTHING";

async function store({ body, headers }, response) {
  let event;
  try {
    event = Stripe.webhooks.constructEvent(body, headers["stripe-signature"], secret);
  } catch {
    return response.status(400).end();
  }
  await pool.query({ name: "insert", text, values: [event.id, body] });
  response.end("ok");
}

async function expect({ body: { reference, amount, currency } }, response) {
  const text = "INSERT INTO orders VALUES ($1, $2, $3)";
  await pool.query({ name: "expect", text, values: [reference, amount, currency] });
  response.status(204).end();
}

const server = express()
  .post("/hooks/shop", express.raw({ type: "application/json" }), store)
  .post("/v1/expect", express.json(), expect)
  .listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
