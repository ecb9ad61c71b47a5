"""The column means and the covariance matrix of a table, from which PCA takes its components."""

import numpy as np

import weld


@weld.jit
def pca(data: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = data.shape
    means = np.zeros(columns)
    for i in range(rows):
        for j in range(columns):
            means[j] += data[i, j]
    for j in range(columns):
        means[j] /= rows

    covariance = np.zeros((columns, columns))
    for a in range(columns):
        for b in range(a, columns):
            total = 0.0
            for i in range(rows):
                total += (data[i, a] - means[a]) * (data[i, b] - means[b])
            covariance[a, b] = total / (rows - 1)
            covariance[b, a] = total / (rows - 1)
    return means, covariance


def main() -> None:
    rng = np.random.default_rng(0)
    data = rng.normal(size=(50_000, 2)) @ rng.normal(size=(2, 6))
    _, covariance = pca(data)
    print("variance of each component:", np.linalg.svdvals(covariance).round(2))
    print(pca.explain(data))


if __name__ == "__main__":
    main()
