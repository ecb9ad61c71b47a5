"""The product of two matrices."""

import numpy as np

import weld


@weld.jit
def matrix_product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    rows, inner = a.shape
    columns = b.shape[1]
    product = np.zeros((rows, columns))
    for i in range(rows):
        for j in range(columns):
            for k in range(inner):
                product[i, j] += a[i, k] * b[k, j]
    return product


def main() -> None:
    rng = np.random.default_rng(0)
    a, b = rng.random((200, 300)), rng.random((300, 100))
    print("agrees with a @ b:", np.allclose(matrix_product(a, b), a @ b))
    print(matrix_product.explain(a, b))


if __name__ == "__main__":
    main()
