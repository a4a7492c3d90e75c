package main

import (
	"context"
	"fmt"
	"net/http"
	"os"

	"paidhook"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ship(_ context.Context, job paidhook.Job) error {
	fmt.Println("ship", job.Reference)
	return nil
}

func main() {
	ctx := context.Background()
	endpoints := paidhook.Endpoints{"shop": paidhook.NewEndpoint("stripe", os.Getenv("SECRET"), nil)}
	inbox := must(paidhook.Open(os.Getenv("INBOX"), endpoints, nil))
	defer inbox.Close()

	must(0, inbox.Expect(ctx, "shop", "A-1", paidhook.Expectation{Amount: "49.99", Currency: "USD"}))
	header := http.Header{"Stripe-Signature": {os.Getenv("SIGNATURE")}}
	for range 2 {
		reply := must(inbox.Receive(ctx, "shop", []byte(os.Getenv("BODY")), header))
		fmt.Println(reply.Status, reply.Outcome)
	}
	must(inbox.Work(ctx, paidhook.WorkOptions{OnPaid: ship, UntilIdle: true}))
	fmt.Println(must(inbox.Order(ctx, "A-1")).Status)
}
