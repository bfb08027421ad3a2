package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

// firstHeap is the heap at which garbage is first collected, and goHeap what Go would have.
const firstHeap, goHeap = 96 << 20, 4 << 20

// delayFirstCollection spares a verb the collections that would come at each doubling
// of a small heap, while its caches fill and there is little to free. GOGC overrides it.
func delayFirstCollection() {
	if os.Getenv("GOGC") != "" {
		return
	}
	usual := debug.SetGCPercent(100 * firstHeap / goHeap)
	runtime.AddCleanup(new(*byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
