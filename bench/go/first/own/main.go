// Verifies one webhook with paidhook: own SECRET BODY SIGNATURE
package main

import (
	"log"
	"net/http"
	"os"

	"paidhook"
)

func main() {
	verifier, err := paidhook.NewVerifier("stripe", os.Args[1], nil)
	if err == nil {
		_, err = verifier.Verify([]byte(os.Args[2]), http.Header{"Stripe-Signature": os.Args[3:]})
	}
	if err != nil {
		log.Fatal(err)
	}
}
