// Tests examples/norm_from_go.go, beside which scripts/check/bindings puts it.
package main

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
)

func TestEachGoroutineGetsItsOwnMessage(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	var all sync.WaitGroup
	for number := 1; number <= 64; number++ {
		all.Add(1)
		go func(eps int) {
			defer all.Done()
			own := fmt.Sprintf("but is %d", eps)
			for round := 0; round < 3000; round++ {
				err := rmsNorm([]float32{3, -3}, 1, []float32{1, 2}, float64(eps))
				if err == nil || !strings.HasSuffix(err.Error(), own) {
					t.Errorf("an eps of %d got %v", eps, err)
					return
				}
			}
		}(-number)
	}
	all.Wait()
}
