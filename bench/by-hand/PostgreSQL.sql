-- SQLite.sql for PostgreSQL. Each step takes one round trip.

-- step: setup
CREATE TABLE orders (
  reference text PRIMARY KEY, amount bigint, currency text,
  state text DEFAULT 'open', due_at timestamptz DEFAULT now()
);

CREATE INDEX due_orders ON orders (due_at) WHERE state = 'open';

CREATE TABLE events (
  id text PRIMARY KEY, reference text, status text, amount bigint, currency text, body bytea
);

CREATE TABLE jobs (id serial PRIMARY KEY, reference text, event text, due_at timestamptz DEFAULT now());

CREATE TABLE bare (id text PRIMARY KEY, body bytea);

-- step: expect
INSERT INTO orders (reference, amount, currency) VALUES (?, ?, ?)

-- step: receive
WITH fresh AS (
  INSERT INTO events (id, reference, status, amount, currency, body) VALUES (?, ?, ?, ?, ?, ?)
  ON CONFLICT DO NOTHING RETURNING id, reference, status, amount, currency
), paid AS (
  UPDATE orders SET state = 'paid' FROM fresh
  WHERE orders.reference = fresh.reference AND fresh.status = 'succeeded'
    -- Written so that statistics of a young table cannot lead the planner to `due_orders`.
    AND (orders.amount, orders.currency, state) IS NOT DISTINCT FROM (fresh.amount, fresh.currency, 'open')
  RETURNING fresh.reference, fresh.id
)
INSERT INTO jobs (reference, event) SELECT reference, id FROM paid

-- step: claim
UPDATE jobs SET due_at = now() + interval '30 seconds'
WHERE id = ANY (ARRAY(SELECT id FROM jobs WHERE due_at <= now() ORDER BY id LIMIT ? FOR UPDATE SKIP LOCKED))
RETURNING id, (SELECT body FROM events WHERE events.id = jobs.event)

-- step: finish
WITH done AS (
  DELETE FROM jobs WHERE id = ANY (ARRAY(SELECT json_array_elements_text(?::text::json)::integer))
  RETURNING reference
)
UPDATE orders SET state = 'fulfilled' WHERE reference = ANY (ARRAY(SELECT reference FROM done))

-- step: sweep
UPDATE orders SET due_at = now() + interval '1 hour'
WHERE reference = ANY (ARRAY(
  SELECT reference FROM orders WHERE state = 'open' AND due_at <= now() LIMIT 100 FOR UPDATE SKIP LOCKED
))
RETURNING reference
