// go run norm_from_go.go, with Go 1.21 or later, where pkg-config finds softnorm-dispatch.
package main

// #cgo pkg-config: softnorm-dispatch
// #include <softnorm/softnorm.h>
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"
)

// check makes a call and fetches its message on one thread. A message belongs to its thread, and
// a goroutine that is not locked may move to another between the two.
func check(call func() C.softnorm_status) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if call() == C.SOFTNORM_OK {
		return nil
	}
	return errors.New(C.GoString(C.softnorm_last_error()))
}

// rows describes values to C. It pins them, since cgo refuses options that point to unpinned memory.
func rows(pins *runtime.Pinner, values []float32, count int) C.softnorm_array {
	first := unsafe.SliceData(values)
	pins.Pin(first)
	cols := len(values) / max(count, 1)
	return C.softnorm_rows(unsafe.Pointer(first), C.SOFTNORM_F32, C.int64_t(count), C.int64_t(cols))
}

// rmsNorm normalizes the row of each token in place.
func rmsNorm(hidden []float32, tokens int, weight []float32, eps float64) error {
	var pins runtime.Pinner
	defer pins.Unpin()
	x := rows(&pins, hidden, tokens)
	o := C.softnorm_norm_defaults()
	o.weight = rows(&pins, weight, 1)
	return check(func() C.softnorm_status { return C.softnorm_rms_norm(x, x, C.double(eps), &o) })
}

func main() {
	hidden, weight := []float32{3, -3, 5, 5}, []float32{1, 2}
	if err := rmsNorm(hidden, 2, weight, 1e-6); err != nil {
		panic(err)
	}
	fmt.Printf("%.3f\n", hidden) // [1.000 -2.000 1.000 2.000]
	fmt.Println(rmsNorm(hidden, 2, weight, -1))
}
