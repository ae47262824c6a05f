"""Calls one function of the shipped rocSPARSE, and holds its result against SciPy's: rocsparse.py NAME."""

import ctypes
import sys
from ctypes import c_void_p

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
from scipy.sparse import csr_matrix

hip, library = ctypes.CDLL("libamdhip64.so.5"), ctypes.CDLL("librocsparse.so.0")
NO_TRANSPOSE, NUMERIC, ZERO_BASED = 111, 1, 0
SIZE, COLUMNS = 700, 24
ONE, ZERO = ctypes.byref(ctypes.c_double(1)), ctypes.byref(ctypes.c_double(0))
random = np.random.default_rng(1)


def call(name: str, *arguments: object) -> None:
    status = getattr(hip if name.startswith("hip") else library, name)(*arguments)
    assert status == 0, f"{name} gives {status}"


def created(kind: str) -> c_void_p:
    handle = c_void_p()
    call(f"rocsparse_create_{kind}", ctypes.byref(handle))
    return handle


def allocated(size: int) -> c_void_p:
    pointer = c_void_p()
    call("hipMalloc", ctypes.byref(pointer), ctypes.c_size_t(size))
    return pointer


def uploaded(array: np.ndarray) -> c_void_p:
    pointer = allocated(array.nbytes)
    call("hipMemcpy", pointer, c_void_p(array.ctypes.data), ctypes.c_size_t(array.nbytes), 1)
    return pointer


def expect(pointer: c_void_p, wanted: np.ndarray) -> None:
    got = np.empty_like(wanted)
    call("hipMemcpy", c_void_p(got.ctypes.data), pointer, ctypes.c_size_t(got.nbytes), 2)
    np.testing.assert_allclose(got, wanted, rtol=1e-10, atol=1e-12)


def scratch(name: str, *arguments: object) -> c_void_p:
    size = ctypes.c_size_t()
    call(name, *arguments, ctypes.byref(size))
    return allocated(size.value)


def parts(matrix: csr_matrix) -> tuple[c_void_p, c_void_p, c_void_p]:
    return uploaded(matrix.data), uploaded(matrix.indptr), uploaded(matrix.indices)


def spmv(handle: c_void_p, matrix: csr_matrix, analyses: bool = False) -> None:
    x, y, info = random.random(SIZE), allocated(8 * SIZE), created("mat_info") if analyses else None
    shape, operand = (handle, NO_TRANSPOSE, SIZE, SIZE, matrix.nnz), (created("mat_descr"), *parts(matrix), info)
    if analyses:
        call("rocsparse_dcsrmv_analysis", *shape, *operand)
    call("rocsparse_dcsrmv", *shape, ONE, *operand, uploaded(x), ZERO, y)
    expect(y, matrix @ x)


def adaptive_spmv(handle: c_void_p, matrix: csr_matrix) -> None:
    spmv(handle, matrix, analyses=True)


def spmm(handle: c_void_p, matrix: csr_matrix) -> None:
    b, c = np.asfortranarray(random.random((SIZE, COLUMNS))), allocated(8 * SIZE * COLUMNS)
    shape = (handle, NO_TRANSPOSE, NO_TRANSPOSE, SIZE, COLUMNS, SIZE, matrix.nnz)
    call("rocsparse_dcsrmm", *shape, ONE, created("mat_descr"), *parts(matrix), uploaded(b), SIZE, ZERO, c, SIZE)
    expect(c, np.asfortranarray(matrix @ b))


def solve(handle: c_void_p, matrix: csr_matrix) -> None:
    lower = (scipy.sparse.tril(matrix, -1) + 8 * scipy.sparse.identity(SIZE)).tocsr()
    lower.sort_indices()
    x, y = random.random(SIZE), allocated(8 * SIZE)
    shape, operand = (handle, NO_TRANSPOSE, SIZE, lower.nnz), (created("mat_descr"), *parts(lower), created("mat_info"))
    buffer = scratch("rocsparse_dcsrsv_buffer_size", *shape, *operand)
    call("rocsparse_dcsrsv_analysis", *shape, *operand, 0, 0, buffer)
    call("rocsparse_dcsrsv_solve", *shape, ONE, *operand, uploaded(x), y, 0, buffer)
    expect(y, scipy.sparse.linalg.spsolve_triangular(lower, x))


def to_csc(handle: c_void_p, matrix: csr_matrix) -> None:
    wanted, (values, rows, columns) = matrix.tocsc(), parts(matrix)
    shape, out = (handle, SIZE, SIZE, matrix.nnz), (wanted.data, wanted.indices, wanted.indptr)
    pointers = [allocated(array.nbytes) for array in out]
    buffer = scratch("rocsparse_csr2csc_buffer_size", *shape, rows, columns, NUMERIC)
    call("rocsparse_dcsr2csc", *shape, values, rows, columns, *pointers, NUMERIC, ZERO_BASED, buffer)
    for pointer, array in zip(pointers, out, strict=True):
        expect(pointer, array)


def to_coo_and_back(handle: c_void_p, matrix: csr_matrix) -> None:
    rows, starts = allocated(4 * matrix.nnz), allocated(4 * SIZE + 4)
    call("rocsparse_csr2coo", handle, uploaded(matrix.indptr), matrix.nnz, SIZE, rows, ZERO_BASED)
    call("rocsparse_coo2csr", handle, rows, matrix.nnz, SIZE, starts, ZERO_BASED)
    expect(rows, matrix.tocoo().row)
    expect(starts, matrix.indptr)


def to_dense(handle: c_void_p, matrix: csr_matrix) -> None:
    dense = allocated(8 * SIZE * SIZE)
    call("rocsparse_dcsr2dense", handle, SIZE, SIZE, created("mat_descr"), *parts(matrix), dense, SIZE)
    expect(dense, matrix.toarray(order="F"))


if __name__ == "__main__":
    globals()[sys.argv[1]](created("handle"), scipy.sparse.random(SIZE, SIZE, 0.02, "csr", random_state=1))
