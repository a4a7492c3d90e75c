//! `expect`, `receive` and jobs on both stores, beside bare durable inserts.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use paidhook_inbox::core::{Request, Verifier};
use paidhook_inbox::{JobKind, WorkOptions};

use crate::shop::{Database, Order, STORES, THREADS, endpoint, in_threads, open, work};
use crate::{micros_each, report, scaled};

pub(crate) fn run() {
    for store in STORES {
        let (database, orders) = (Database::new(store), Order::many(scaled(20_000)));
        let (inbox, count) = (open(&database.url), orders.len());
        let input = format!("{store}, {THREADS} callers");
        report(
            "expect",
            &input,
            "paidhook",
            micros_each(count, || in_threads(&orders, |order| order.expect(&inbox))),
        );
        report(
            "receive",
            &input,
            "paidhook",
            micros_each(count, || in_threads(&orders, |order| order.deliver(&inbox))),
        );
        if store == "SQLite" {
            report(
                "receive",
                &input,
                "one commit for each event",
                one_commit_each(&orders[..count / 4]),
            );
            report("receive", &input, "limit: bare inserts, 32 a commit", bare_batches(&orders));
        }
        report(
            "work",
            &format!("{store}, a backlog"),
            "paidhook",
            micros_each(count, || work(&inbox, count)),
        );
        report(
            "wake",
            &format!("{store}, idle receive to another process's handler"),
            "paidhook",
            wake_up(&database),
        );
    }
}

fn bare_table(database: &Database) -> rusqlite::Connection {
    let sqlite = rusqlite::Connection::open(&database.url["sqlite:".len()..]).unwrap();
    let setup = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE events (id TEXT UNIQUE, body BLOB)";
    sqlite.execute_batch(setup).unwrap();
    sqlite
}

fn insert(sqlite: &rusqlite::Connection, order: &Order) {
    let mut insert = sqlite.prepare_cached("INSERT OR IGNORE INTO events VALUES (?, ?)").unwrap();
    insert.execute((&order.serial, &order.webhook.body)).unwrap();
}

fn one_commit_each(orders: &[Order]) -> f64 {
    let (database, verifier) = (Database::new("SQLite"), Verifier::new(&endpoint()).unwrap());
    let sqlite = Mutex::new(bare_table(&database));
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs().cast_signed();
    micros_each(orders.len(), || {
        in_threads(orders, |order| {
            verifier
                .verify(&Request::new(&order.webhook.body, &order.webhook.header_pairs()), now)
                .unwrap();
            insert(&sqlite.lock().unwrap(), order);
        });
    })
}

fn bare_batches(orders: &[Order]) -> f64 {
    let database = Database::new("SQLite");
    let mut sqlite = bare_table(&database);
    micros_each(orders.len(), || {
        for batch in orders.chunks(THREADS) {
            let transaction = sqlite.transaction().unwrap();
            batch.iter().for_each(|order| insert(&transaction, order));
            transaction.commit().unwrap();
        }
    })
}

/// The median time from calling `receive` until another process's handler says that it has started.
fn wake_up(database: &Database) -> f64 {
    let inbox = open(&database.url);
    let mut command = Command::new(std::env::current_exe().unwrap());
    let mut worker =
        command.args(["worker", &database.url]).stdout(Stdio::piped()).spawn().unwrap();
    let mut started = BufReader::new(worker.stdout.take().unwrap()).lines();
    let time = |order: &Order| {
        order.expect(&inbox);
        std::thread::sleep(Duration::from_micros(fastrand::u64(20_000..50_000)));
        micros_each(1, || {
            order.deliver(&inbox);
            started.next().unwrap().unwrap();
        })
    };
    let mut times: Vec<_> = Order::many(scaled(100)).iter().map(time).collect();
    worker.kill().and_then(|()| worker.wait()).unwrap();
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

pub(crate) fn announce_jobs(url: &str) {
    let worker = open(url).worker(WorkOptions::new([JobKind::Paid])).unwrap();
    loop {
        for job in worker.next().wait().unwrap().jobs {
            println!("{}", job.key);
            drop(worker.finish(&job.token, None));
        }
    }
}
