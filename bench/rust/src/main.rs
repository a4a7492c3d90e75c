//! Times paidhook's Rust interface. `bench/run` describes the output.

mod history;
mod inbox;
mod other_providers;
mod shop;
mod stateless;
mod sweep;

use std::env;

fn main() {
    let mut arguments = env::args().skip(1);
    while let Some(part) = arguments.next() {
        match part.as_str() {
            "stateless" => stateless::run(),
            "other_providers" => other_providers::run(),
            "inbox" => inbox::run(),
            "sweep" => sweep::run(),
            "history" => history::run(),
            "worker" => inbox::announce_jobs(&arguments.next().expect("a database URL")),
            _ => panic!("unknown part {part}"),
        }
    }
}

fn report(operation: &str, input: &str, subject: &str, micros: f64) {
    let row = serde_json::json!({ "operation": operation, "interface": "Rust", "input": input, "subject": subject, "micros": micros });
    println!("{row}");
}

fn body(name: &str) -> String {
    let folder = env::var("BENCH_BODIES").expect("bench/run sets BENCH_BODIES");
    std::fs::read_to_string(format!("{folder}/{name}")).expect("bench/bodies.py wrote it")
}

/// `full`, or a tenth of it for a quick run.
fn scaled(full: usize) -> usize {
    if env::var("BENCH_QUICK").is_ok() { full / 10 } else { full }
}

/// Microseconds for each of the `count` things that `work` does.
fn micros_each(count: usize, work: impl FnOnce()) -> f64 {
    let started = std::time::Instant::now();
    work();
    started.elapsed().as_secs_f64() * 1e6 / count as f64
}

/// Times the subjects in turn, and reports the best round of each.
fn race(operation: &str, input: &str, bytes: usize, subjects: &[(&str, &dyn Fn())]) {
    let calls = (scaled(3_000_000) / (bytes + 300)).max(1);
    let mut best = vec![f64::MAX; subjects.len()];
    for _ in 0..25 {
        for ((_, call), best) in subjects.iter().zip(&mut best) {
            *best = best.min(micros_each(calls, || (0..calls).for_each(|_| call())));
        }
    }
    subjects
        .iter()
        .zip(best)
        .for_each(|((subject, _), micros)| report(operation, input, subject, micros));
}
