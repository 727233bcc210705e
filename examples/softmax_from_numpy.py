"""python softmax_from_numpy.py path/to/libsoftnorm.so"""

import ctypes as c
import sys

import numpy as np

# SOFTNORM_F32, SOFTNORM_F64 and SOFTNORM_F16
TYPES = {np.dtype(np.float32): 1, np.dtype(np.float64): 2, np.dtype(np.float16): 3}


class Array(c.Structure):
    """softnorm_array. What is left out of a call to this class is 0."""

    _fields_ = (
        ("data", c.c_void_p),
        ("type", c.c_int32),
        ("zero_point", c.c_int32),
        ("shape", c.c_int64 * 3),
        ("strides", c.c_int64 * 3),
        ("codec", c.c_void_p),
        ("scales", c.c_void_p),
        ("scale", c.c_double),
    )


def array_of(x: np.ndarray) -> Array:
    if x.dtype not in TYPES:
        raise TypeError(f"the array is {x.dtype}, but must be float32, float64 or float16")
    if x.ndim > 3 or not x.flags.aligned:
        raise ValueError("the array must be aligned, and have at most three dimensions")
    x = x[(np.newaxis,) * (3 - x.ndim) + (...,)]
    strides = tuple(stride // x.itemsize for stride in x.strides)
    return Array(x.ctypes.data, TYPES[x.dtype], 0, x.shape, strides)


def softmax(x: np.ndarray) -> np.ndarray:
    """Along the last axis."""
    y = np.empty(x.shape, x.dtype)
    if sn.softnorm_softmax(array_of(x), array_of(y), None) != 0:
        raise ValueError(sn.softnorm_last_error().decode())
    return y


sn = c.CDLL(sys.argv[1])
sn.softnorm_last_error.restype = c.c_char_p

if __name__ == "__main__":
    logits = np.log(np.array([[1, 4], [3, 1]], dtype=np.float32))
    print(softmax(logits.T).round(4))  # [[0.25 0.75] [0.8 0.2]]
