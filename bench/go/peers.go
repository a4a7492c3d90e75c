package main

import (
	"crypto"
	"crypto/hmac"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json/v2"
	"encoding/pem"
	"errors"
	"hash"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/bytedance/sonic"
	"github.com/stripe/stripe-go/v85/webhook"
)

var key = []byte(secret)

// A keyed state is kept, since Reset is cheaper than hashing the key again.
var macs = sync.Pool{New: func() any { return hmac.New(sha256.New, key) }}

type unmarshal func([]byte, any) error

func standardUnmarshal(body []byte, into any) error { return json.Unmarshal(body, into) }

// Otherwise sonic tries each key that it does not know again, in lower case.
var sonicUnmarshal = sonic.Config{CaseSensitive: true}.Froze().Unmarshal

func tag(prefix, body []byte) []byte {
	mac := macs.Get().(hash.Hash)
	defer macs.Put(mac)
	mac.Reset()
	mac.Write(prefix)
	mac.Write(body)
	return mac.Sum(nil)
}

func checkByHand(body []byte, header http.Header) error {
	var timestamp, signature string
	for entry := range strings.SplitSeq(header.Get("Stripe-Signature"), ",") {
		switch name, value, _ := strings.Cut(entry, "="); name {
		case "t":
			timestamp = value
		case "v1":
			signature = value
		}
	}
	seconds, _ := strconv.ParseInt(timestamp, 10, 64)
	given, _ := hex.DecodeString(signature)
	if !hmac.Equal(given, tag([]byte(timestamp+"."), body)) || time.Since(time.Unix(seconds, 0)).Abs() > 5*time.Minute {
		return errors.New("bad signature")
	}
	return nil
}

type intent struct {
	ID     string `json:"id"`
	Status string `json:"status"`
	Amount int64  `json:"amount"`
}

// readByHand decodes only the wanted fields, which is a decoder at its fastest.
func readByHand(decode unmarshal, body []byte, header http.Header) intent {
	check(checkByHand(body, header))
	var event struct {
		ID   string `json:"id"`
		Data struct {
			Object intent `json:"object"`
		} `json:"data"`
	}
	check(decode(body, &event))
	return event.Data.Object
}

type batchEvent struct {
	ID     string `json:"id"`
	Action string `json:"action"`
	Links  struct {
		Payment string `json:"payment"`
	} `json:"links"`
}

func readBatch(decode unmarshal, body []byte, header http.Header) []batchEvent {
	require(hmac.Equal(must(hex.DecodeString(header.Get("Webhook-Signature"))), tag(nil, body)))
	var batch struct {
		Events []batchEvent `json:"events"`
	}
	check(decode(body, &batch))
	return batch.Events
}

func readPublicKey(text []byte) *rsa.PublicKey {
	block, _ := pem.Decode(text)
	return must(x509.ParsePKIXPublicKey(block.Bytes)).(*rsa.PublicKey)
}

func readForm(publicKey *rsa.PublicKey, body []byte) url.Values {
	form := must(url.ParseQuery(string(body)))
	signature := must(base64.StdEncoding.DecodeString(form.Get("sign")))
	form.Del("sign")
	form.Del("sign_type")
	pairs := slices.Sorted(maps.Keys(form))
	for index, name := range pairs {
		pairs[index] += "=" + form.Get(name)
	}
	digest := sha256.Sum256([]byte(strings.Join(pairs, "&")))
	check(rsa.VerifyPKCS1v15(publicKey, crypto.SHA256, digest[:], signature))
	return form
}

// readWithStripe takes the fields from the map that ConstructEvent has already decoded.
func readWithStripe(body []byte, header http.Header) intent {
	options := webhook.ConstructEventOptions{IgnoreAPIVersionMismatch: true}
	event := must(webhook.ConstructEventWithOptions(body, header.Get("Stripe-Signature"), secret, options))
	object := event.Data.Object
	return intent{object["id"].(string), object["status"].(string), int64(object["amount"].(float64))}
}

func checkWithStripe(body []byte, header http.Header) error {
	return webhook.ValidatePayload(body, header.Get("Stripe-Signature"), secret)
}
