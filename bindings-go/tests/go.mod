module tests

go 1.27

require github.com/lib/pq v1.12.3
