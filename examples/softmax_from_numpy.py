"""python softmax_from_numpy.py path/to/libsoftnorm.so"""

import ctypes as c
import sys

import numpy as np

sn = c.CDLL(sys.argv[1])
sn.softnorm_rows.argtypes = [c.c_void_p, c.c_int32, c.c_int64, c.c_int64]
sn.softnorm_rows.restype = type("Array", (c.Structure,), {"_fields_": [("opaque", c.c_int64 * 11)]})
x = np.log(np.array([[1, 3], [4, 1]], dtype=np.float32))
rows = sn.softnorm_rows(x.ctypes.data, 1, *x.shape)  # 1 is SOFTNORM_F32
status = sn.softnorm_softmax(rows, rows, None)
print(status, x.round(4))  # 0 [[0.25 0.75] [0.8 0.2]]
