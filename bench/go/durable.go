package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"
)

const callers = 32

// plan is what bench/stores.py gives.
type plan struct {
	Store         string
	URLs          struct{ Shop, Swept, Peer string }
	Setup         []string
	Steps         map[string]string
	APIURL        string         `json:"api_url"`
	SweptEndpoint map[string]any `json:"swept_endpoint"`
}

type purchase struct {
	reference string
	body      []byte
	header    http.Header
}

// storing takes orders from checkout to fulfilment on one store.
func storing(path string) {
	var given plan
	check(json.Unmarshal(must(os.ReadFile(path)), &given))
	rounds, count := 3, 2048
	if quick {
		rounds, count = 2, 256
	}
	best := map[[3]string]time.Duration{}
	note := func(operation, input, subject string, step func()) {
		row, took := [3]string{operation, given.Store + ", " + input, subject}, repeat(step, 1)
		if best[row] == 0 || took < best[row] {
			best[row] = took
		}
	}

	peer := newByHand(given)
	shops := map[string]shop{"paidhook": newOwn(given), peer.driver + " by hand": peer}
	for range rounds {
		for subject, shop := range shops {
			batch := purchases(count)
			note("expect", "32 callers", subject, func() { together(batch, shop.expect) })
			note("receive", "32 callers", subject, func() { together(batch, shop.receive) })
			note("work", "a backlog", subject, func() { require(shop.work() == count) })
			together(purchases(count), shop.leaveOpen)
			note("sweep", "each due order", subject, func() { require(shop.sweep() == count) })
		}
		batch := purchases(count)
		note("receive", "32 callers", "limit: bare inserts, 32 a commit", func() { peer.insertBare(batch) })
	}
	for row, took := range best {
		report(row[0], row[1], row[2], took, count)
	}
}

// purchases have ids that are random, as a provider's are.
func purchases(count int) []purchase {
	template, made := load("2KB.json"), make([]purchase, count)
	for index := range made {
		serial := fmt.Sprintf("%016x", rand.Uint64())
		body := bytes.ReplaceAll(template, []byte("0000000000000000"), []byte(serial))
		made[index] = purchase{"order-" + serial, body, signed(body)}
	}
	return made
}

func together(batch []purchase, call func(purchase)) {
	var group sync.WaitGroup
	for share := range slices.Chunk(batch, len(batch)/callers) {
		group.Go(func() {
			for _, each := range share {
				call(each)
			}
		})
	}
	group.Wait()
}
