//! Sweeps over many open orders, against an API on loopback that knows none of them.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use paidhook_inbox::core::{Code, from_json};
use paidhook_inbox::{Expectation, Inbox};
use serde_json::json;

use crate::shop::{Database, STORES};
use crate::{micros_each, report, scaled};

pub(crate) fn run() {
    let (api_url, all, few) = (start_api(), scaled(100_000), scaled(2000));
    for store in STORES {
        let database = Database::new(store);
        let endpoint = json!({
            "provider": "cnixpay", "secret": "s", "api_key": "k", "api_url": api_url, "lookups_per_minute": 10_000_000,
            "settings": { "auth_header": "X-Key", "list_style": "comma" },
        });
        let options = json!({ "endpoints": { "shop": endpoint }, "test_clock": 1_800_000_000 });
        let inbox = Inbox::open(
            &database.url,
            from_json(&options.to_string(), Code::InvalidConfig).unwrap(),
        )
        .unwrap();
        // Only the orders that were just expected are due, since the clock stands still.
        let sweep_new = |count: usize| {
            for _ in 0..count / 200 {
                let order = |_| {
                    inbox.expect(Expectation::new(
                        "shop",
                        &format!("{:x}", fastrand::u64(..)),
                        "1".parse().unwrap(),
                        "USD",
                    ))
                };
                (0..200)
                    .map(order)
                    .collect::<Vec<_>>()
                    .into_iter()
                    .for_each(|expect| expect.wait().unwrap());
            }
            let before = resident_kb();
            let micros =
                micros_each(count, || assert_eq!(inbox.reconcile().wait().unwrap().checked, count));
            eprintln!(
                "sweep of {count} orders on {store}: resident memory went from {before} to {} KB",
                resident_kb()
            );
            micros
        };
        let alone = sweep_new(few);
        report("sweep", &format!("{store}, each due order"), "paidhook", sweep_new(all));
        let input = format!("{store}, each of {few} due among {all} open orders");
        report("sweep", &input, "paidhook", sweep_new(few));
        report("sweep", &input, "limit: no other orders", alone);
    }
}

fn start_api() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            std::thread::spawn(move || {
                for _ in
                    BufReader::new(&socket).lines().map_while(Result::ok).filter(String::is_empty)
                {
                    let _ = (&socket)
                        .write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 12\r\n\r\n{\"items\":[]}");
                }
            });
        }
    });
    url
}

fn resident_kb() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.split_whitespace().skip_while(|word| *word != "VmRSS:").nth(1).unwrap_or("?").to_owned()
}
