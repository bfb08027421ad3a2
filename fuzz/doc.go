// Package fuzz has a fuzz target for each decoder in HashRope. go test runs their
// seeds; to fuzz one:
//
//	go test ./fuzz -run '^$' -fuzz '^FuzzRecords$' -fuzztime 3m
package fuzz
