package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/mattn/go-sqlite3"
	"paidhook"
)

// shop is written twice: on paidhook, and by hand with the same durability.
type shop interface {
	expect(purchase)
	receive(purchase)
	work() int
	leaveOpen(purchase)
	sweep() int
}

var (
	ctx   = context.Background()
	price = paidhook.Expectation{Amount: "49.99", Currency: "USD"}
)

type own struct{ inbox, swept *paidhook.Inbox }

func newOwn(given plan) own {
	stripe := paidhook.NewEndpoint("stripe", secret, nil)
	other := paidhook.NewEndpoint("cnixpay", secret, &paidhook.Options{Raw: given.SweptEndpoint})
	// The clock stands still, so an order is due once.
	stopped := &paidhook.InboxOptions{TestClock: time.Now()}
	return own{
		must(paidhook.Open(given.URLs.Shop, paidhook.Endpoints{"shop": stripe}, nil)),
		must(paidhook.Open(given.URLs.Swept, paidhook.Endpoints{"shop": other}, stopped)),
	}
}

func (o own) expect(p purchase)    { check(o.inbox.Expect(ctx, "shop", p.reference, price)) }
func (o own) leaveOpen(p purchase) { check(o.swept.Expect(ctx, "shop", p.reference, price)) }
func (o own) sweep() int           { return must(o.swept.Reconcile(ctx)).Checked }

func (o own) receive(p purchase) {
	require(must(o.inbox.Receive(ctx, "shop", p.body, p.header)).Outcome == paidhook.OutcomeStored)
}

func (o own) work() int {
	ship := func(context.Context, paidhook.Job) error { return nil }
	return must(o.inbox.Work(ctx, paidhook.WorkOptions{OnPaid: ship, Concurrency: callers, UntilIdle: true})).Done
}

type byHand struct {
	driver, apiURL string
	steps          map[string]*sql.Stmt
}

func newByHand(given plan) byHand {
	// SQLite has one connection, which beats several that wait on its lock.
	driver, connections := "sqlite3", 1
	if given.Store == "PostgreSQL" {
		driver, connections = "pgx", 16
	}
	database := must(sql.Open(driver, strings.TrimPrefix(given.URLs.Peer, "sqlite:")))
	database.SetMaxOpenConns(connections)
	database.SetMaxIdleConns(connections)
	must(database.Exec(strings.Join(given.Setup, "\n")))
	steps := map[string]*sql.Stmt{}
	for name, text := range given.Steps {
		for number := 1; strings.Contains(text, "?"); number++ {
			text = strings.Replace(text, "?", fmt.Sprint("$", number), 1)
		}
		steps[name] = must(database.Prepare(text))
	}
	return byHand{driver, given.APIURL, steps}
}

type storedEvent struct {
	ID   string `json:"id"`
	Data struct {
		Object struct {
			intent
			Currency string `json:"currency"`
			Metadata struct {
				Reference string `json:"order_id"`
			} `json:"metadata"`
		} `json:"object"`
	} `json:"data"`
}

func (b byHand) expect(p purchase)    { must(b.steps["expect"].Exec(p.reference, 4999, "usd")) }
func (b byHand) leaveOpen(p purchase) { b.expect(p) }

func (b byHand) receive(p purchase) {
	check(checkByHand(p.body, p.header))
	var event storedEvent
	check(sonicUnmarshal(p.body, &event))
	paid := event.Data.Object
	must(b.steps["receive"].Exec(event.ID, paid.Metadata.Reference, paid.Status, paid.Amount, paid.Currency, p.body))
}

func (b byHand) work() int {
	read := func(rows *sql.Rows) (id string) {
		var body []byte
		check(rows.Scan(&id, &body))
		check(sonicUnmarshal(body, new(storedEvent)))
		return id
	}
	return b.drain(read, func(ids string) { must(b.steps["finish"].Exec("[" + ids + "]")) }, "claim", callers)
}

func (b byHand) sweep() int {
	read := func(rows *sql.Rows) (reference string) {
		check(rows.Scan(&reference))
		return reference
	}
	return b.drain(read, func(references string) {
		reply := must(http.Get(b.apiURL + "/orders?merchantOrderNo=" + references))
		defer reply.Body.Close()
		check(json.Unmarshal(must(io.ReadAll(reply.Body)), new(struct{ Items []intent })))
	}, "sweep")
}

// drain repeats a step until it returns no rows, and hands on each batch's keys, joined by commas.
func (b byHand) drain(read func(*sql.Rows) string, handle func(string), step string, values ...any) (count int) {
	for {
		var keys []string
		rows := must(b.steps[step].Query(values...))
		for rows.Next() {
			keys = append(keys, read(rows))
		}
		check(rows.Err())
		if len(keys) == 0 {
			return count
		}
		handle(strings.Join(keys, ","))
		count += len(keys)
	}
}

func (b byHand) insertBare(batch []purchase) {
	for rows := range slices.Chunk(batch, callers) {
		var values []any
		for _, row := range rows {
			values = append(values, row.reference, row.body)
		}
		must(b.steps["bare"].Exec(values...))
	}
}
