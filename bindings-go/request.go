package paidhook

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"time"
)

// RequestOption adds to a request what is not in its body or headers.
type RequestOption struct {
	now           time.Time
	query, method string
}

// Now sets the time against which a [Verifier] checks a signed one, for tests. An [Inbox] has
// [InboxOptions.TestClock] instead.
func Now(now time.Time) RequestOption { return RequestOption{now: now} }

// Query gives the request's query string, still encoded. Some providers sign it.
func Query(query string) RequestOption { return RequestOption{query: query} }

// Method gives [Inbox.Receive] the request's method. The default is POST.
func Method(method string) RequestOption { return RequestOption{method: method} }

func merge(options []RequestOption) RequestOption {
	merged := RequestOption{method: http.MethodPost}
	for _, option := range options {
		switch {
		case !option.now.IsZero():
			merged.now = option.now
		case option.query != "":
			merged.query = option.query
		case option.method != "":
			merged.method = option.method
		}
	}
	return merged
}

// intake says how much of a request one provider account needs.
type intake struct {
	maxBody int
	// headerNames are in the canonical form of net/http.
	headerNames []string
}

func newIntake(maxBody uint64, headerNames []string) *intake {
	in := &intake{maxBody: int(min(maxBody, math.MaxInt-1))}
	for _, name := range headerNames {
		in.headerNames = append(in.headerNames, http.CanonicalHeaderKey(name))
	}
	return in
}

// pack appends the headers that may be wanted. A header from net/http has one spelling for each,
// and needs no search when they are all there.
func (in *intake) pack(empty []byte, header http.Header) []byte {
	packed := empty
	for _, name := range in.headerNames {
		values, found := header[name]
		if !found {
			return in.search(empty, header)
		}
		packed = packHeader(packed, name, values)
	}
	return packed
}

// search goes by length, plain or with HTTP_ in front. The core matches the names.
func (in *intake) search(packed []byte, header http.Header) []byte {
	for name, values := range header {
		alike := func(wanted string) bool { return len(name) == len(wanted) || len(name) == len(wanted)+5 }
		if slices.ContainsFunc(in.headerNames, alike) {
			packed = packHeader(packed, name, values)
		}
	}
	return packed
}

func packHeader(packed []byte, name string, values []string) []byte {
	for _, value := range values {
		packed = append(binary.NativeEndian.AppendUint32(packed, uint32(len(name))), name...)
		packed = append(binary.NativeEndian.AppendUint32(packed, uint32(len(value))), value...)
	}
	return packed
}

// read returns the body, cut one byte past the limit.
func (in *intake) read(request *http.Request) ([]byte, error) {
	if request.Body == nil {
		return nil, nil
	}
	body, err := io.ReadAll(io.LimitReader(request.Body, int64(in.maxBody)+1))
	if err != nil {
		return nil, fmt.Errorf("paidhook: reading the request's body: %w", err)
	}
	return body, nil
}
