// Verifies one webhook with stripe-go: stripe SECRET BODY SIGNATURE
package main

import (
	"log"
	"os"

	"github.com/stripe/stripe-go/v85/webhook"
)

func main() {
	options := webhook.ConstructEventOptions{IgnoreAPIVersionMismatch: true}
	if _, err := webhook.ConstructEventWithOptions([]byte(os.Args[2]), os.Args[3], os.Args[1], options); err != nil {
		log.Fatal(err)
	}
}
