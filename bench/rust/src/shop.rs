//! An inbox on a new database, and signed orders for it.

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::scope;

use paidhook_inbox::core::{Options, Request, Signed, Verifier};
use paidhook_inbox::{Expectation, Inbox, InboxOptions, JobKind, WorkOptions};

use crate::body;

pub(crate) const THREADS: usize = 32;
pub(crate) const STORES: [&str; 2] = ["SQLite", "PostgreSQL"];

pub(crate) struct Database {
    pub(crate) url: String,
    _folder: tempfile::TempDir,
}

impl Database {
    pub(crate) fn new(store: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let url = if store == "SQLite" {
            format!("sqlite:{}/inbox.db", folder.path().display())
        } else {
            let server = std::env::var("PAIDHOOK_TEST_POSTGRES").expect("run.sh starts PostgreSQL");
            let name = format!("bench_{:x}", fastrand::u64(..));
            psql(&server, &format!("CREATE DATABASE {name}"));
            format!("{}/{name}?sslmode=disable", server.rsplit_once('/').unwrap().0)
        };
        Self { url, _folder: folder }
    }
}

pub(crate) fn psql(url: &str, sql: &str) {
    assert!(
        Command::new("psql").args([url, "--quiet", "--command", sql]).status().unwrap().success()
    );
}

pub(crate) fn endpoint() -> Options {
    Options::new("stripe", "whsec_benchmark")
}

pub(crate) fn open(url: &str) -> Inbox {
    let inbox = Inbox::open(url, InboxOptions::with_endpoint("shop", endpoint())).unwrap();
    inbox.ready().wait().unwrap();
    inbox
}

pub(crate) struct Order {
    pub(crate) serial: String,
    pub(crate) webhook: Signed,
}

impl Order {
    /// Orders with random ids, as providers' are, and 2 KB webhooks.
    pub(crate) fn many(count: usize) -> Vec<Self> {
        let (template, signer) = (body("2KB.json"), Verifier::new(&endpoint()).unwrap());
        let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs().cast_signed();
        let order = |_| {
            let serial = format!("{:016x}", fastrand::u64(..));
            let body = template.replace("0000000000000000", &serial);
            Self { serial, webhook: signer.sign(body.as_bytes(), now, None).unwrap() }
        };
        (0..count).map(order).collect()
    }

    pub(crate) fn expect(&self, inbox: &Inbox) {
        let expectation = Expectation::new(
            "shop",
            &format!("order-{}", self.serial),
            "49.99".parse().unwrap(),
            "USD",
        );
        inbox
            .expect(Expectation {
                payment_id: Some(format!("pi_{}", self.serial).into()),
                ..expectation
            })
            .wait()
            .unwrap();
    }

    pub(crate) fn deliver(&self, inbox: &Inbox) {
        let reply = inbox
            .receive(
                "shop",
                "POST",
                &Request::new(&self.webhook.body, &self.webhook.header_pairs()),
            )
            .wait();
        assert_eq!(reply.status, 200);
    }
}

/// Calls `call` for each order, from 32 threads. Orders are paid in about the order of checkout.
pub(crate) fn in_threads(orders: &[Order], call: impl Fn(&Order) + Sync) {
    let next = AtomicUsize::new(0);
    let take = || orders.get(next.fetch_add(1, Ordering::Relaxed));
    scope(|threads| {
        for _ in 0..THREADS {
            threads.spawn(|| std::iter::from_fn(take).for_each(&call));
        }
    });
}

/// Completes `count` paid jobs, and returns once that is stored.
pub(crate) fn work(inbox: &Inbox, count: usize) {
    let worker = inbox
        .worker(WorkOptions { concurrency: THREADS, ..WorkOptions::new([JobKind::Paid]) })
        .unwrap();
    let mut handled = 0;
    loop {
        let next = worker.next().wait().unwrap();
        if let Some(summary) = next.summary {
            return assert_eq!(summary.done, count as u64);
        }
        handled += next.jobs.len();
        next.jobs.iter().for_each(|job| drop(worker.finish(&job.token, None)));
        if handled == count {
            worker.stop();
        }
    }
}
