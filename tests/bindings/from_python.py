"""python from_python.py libsoftnorm.so preprocessed-header: the NumPy example, and cffi."""

import ctypes
import runpy
import sys
import unittest
from pathlib import Path

import cffi
import numpy as np

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "softmax_from_numpy.py"))
softmax = EXAMPLE["softmax"]
LOGITS = np.random.default_rng(1).standard_normal((3, 4, 5))

ffi = cffi.FFI()
ffi.cdef(Path(sys.argv[2]).read_text())
library = ffi.dlopen(sys.argv[1])


class NumPyExample(unittest.TestCase):
    def test_every_layout_and_type(self) -> None:
        for kind in (np.float16, np.float32, np.float64):
            x = LOGITS.astype(kind)
            repeated = np.broadcast_to(x[0, 0], (2, 5))
            for view in (x, x.T, x[0].T, x[::-1, 1:, ::-2], x[0, :, 0], repeated):
                terms = np.exp(view.astype(np.longdouble))
                wanted = terms / terms.sum(-1, keepdims=True)
                np.testing.assert_allclose(softmax(view), wanted, rtol=8 * np.finfo(kind).eps)

    def test_empty_arrays(self) -> None:
        for shape in ((0,), (0, 4), (0, 3, 4), (2, 0, 4), (2, 3, 0)):
            self.assertEqual(softmax(np.empty(shape, np.float32)).shape, shape)

    def test_what_cannot_be_described_is_refused(self) -> None:
        for kind in ("int32", "complex64", np.dtype(np.float32).newbyteorder()):
            self.assertRaises(TypeError, softmax, LOGITS.astype(kind))
        self.assertRaises(ValueError, softmax, LOGITS[np.newaxis])
        self.assertRaises(ValueError, softmax, np.zeros(4, "float32, int8")["f0"])

    def test_its_struct_is_that_of_the_header(self) -> None:
        array = EXAMPLE["Array"]
        self.assertEqual((ctypes.sizeof(array), ffi.sizeof("softnorm_array")), (88, 88))
        self.assertEqual(array.strides.offset, ffi.offsetof("softnorm_array", "group_stride"))


class Cffi(unittest.TestCase):
    def test_a_call_with_options(self) -> None:
        hidden, weight = ffi.new("float[]", [3, -3, 5, 5]), ffi.new("float[]", [1, 2])
        x = library.softnorm_rows(hidden, library.SOFTNORM_F32, 2, 2)
        o = ffi.new("softnorm_norm_options*")
        library.softnorm_norm_init(o, ffi.sizeof(o[0]))
        o.weight = library.softnorm_row(weight, library.SOFTNORM_F32, 2)
        self.assertEqual(library.softnorm_rms_norm(x, x, 0, o), library.SOFTNORM_OK)
        np.testing.assert_allclose(list(hidden), [1, -2, 1, 2], rtol=1e-6)
        self.assertEqual(library.softnorm_rms_norm(x, x, -1, o), library.SOFTNORM_INVALID_ARGUMENT)
        self.assertIn(b"eps must be", ffi.string(library.softnorm_last_error()))

    def test_a_state_by_value(self) -> None:
        result = ffi.new("float*")
        status = library.softnorm_float_state_logsumexp({"max": 2, "sum": np.e}, result)
        self.assertEqual(status, library.SOFTNORM_OK)
        self.assertAlmostEqual(result[0], 3, places=6)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
