package main

import (
	"encoding/json"
	"os"
	"time"
)

var quick = os.Getenv("BENCH_QUICK") != ""

// subjects has the ways to do one operation, by name.
type subjects map[string]func()

// race times the subjects in turn, and reports the best round of each.
func race(operation, input string, all subjects) {
	rounds, length := 7, 12*time.Millisecond
	if quick {
		rounds, length = 5, 4*time.Millisecond
	}
	best := map[string]time.Duration{}
	calls := map[string]int{}
	for name, subject := range all {
		for calls[name] = 1; repeat(subject, calls[name]) < length; {
			calls[name] *= 2
		}
	}
	for range rounds {
		for name, subject := range all {
			if took := repeat(subject, calls[name]); best[name] == 0 || took < best[name] {
				best[name] = took
			}
		}
	}
	for name := range all {
		report(operation, input, name, best[name], calls[name])
	}
}

func repeat(subject func(), calls int) time.Duration {
	started := time.Now()
	for range calls {
		subject()
	}
	return time.Since(started)
}

func report(operation, input, subject string, took time.Duration, calls int) {
	check(json.NewEncoder(os.Stdout).Encode(map[string]any{
		"operation": operation, "interface": "Go", "input": input, "subject": subject,
		"micros": took.Seconds() * 1e6 / float64(calls),
	}))
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
