-- The inbox that a careful merchant writes by hand, which every language's peer runs. Each named
-- step is one statement and one durable commit. PostgreSQL.sql has the same steps and parameters.

-- step: setup
PRAGMA journal_mode = WAL;

PRAGMA synchronous = FULL;

CREATE TABLE orders (
  reference text PRIMARY KEY, amount integer, currency text,
  state text DEFAULT 'open', due_at integer DEFAULT 0
) WITHOUT ROWID;

CREATE INDEX due_orders ON orders (due_at) WHERE state = 'open';

CREATE TABLE events (
  id text PRIMARY KEY, reference text, status text, amount integer, currency text, body blob
);

CREATE TABLE jobs (id integer PRIMARY KEY, reference text, event integer, due_at integer DEFAULT 0);

CREATE TABLE bare (id text PRIMARY KEY, body blob);

CREATE TRIGGER pay AFTER INSERT ON events WHEN new.status = 'succeeded' BEGIN
  INSERT INTO jobs (reference, event) SELECT reference, new.rowid FROM orders
  WHERE (reference, amount, currency, state) = (new.reference, new.amount, new.currency, 'open');
  UPDATE orders SET state = 'paid'
  WHERE (reference, amount, currency, state) = (new.reference, new.amount, new.currency, 'open');
END;

CREATE TRIGGER fulfil AFTER DELETE ON jobs BEGIN
  UPDATE orders SET state = 'fulfilled' WHERE reference = old.reference;
END;

-- step: expect
INSERT INTO orders (reference, amount, currency) VALUES (?, ?, ?)

-- step: receive
INSERT OR IGNORE INTO events (id, reference, status, amount, currency, body) VALUES (?, ?, ?, ?, ?, ?)

-- step: claim
UPDATE jobs SET due_at = unixepoch() + 30
WHERE id IN (SELECT id FROM jobs WHERE due_at <= unixepoch() ORDER BY id LIMIT ?)
RETURNING id, (SELECT body FROM events WHERE events.rowid = jobs.event)

-- step: finish
DELETE FROM jobs WHERE id IN (SELECT value FROM json_each(?))

-- step: sweep
UPDATE orders SET due_at = unixepoch() + 3600
WHERE reference IN (SELECT reference FROM orders WHERE state = 'open' AND due_at <= unixepoch() LIMIT 100)
RETURNING reference
