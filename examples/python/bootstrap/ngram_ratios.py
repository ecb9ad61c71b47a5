"""In which decades new phrases spread fastest: the mean top ratio of n-grams' frequencies."""

import heapq

import numpy as np

import weld

DECADES = range(1890, 2010, 10)
LEAST_FREQUENCY = 1e-6


def generate(ngrams: int) -> np.ndarray:
    """A count for each n-gram and decade. The language changes most in the 1940s and from 1990."""
    rng = np.random.default_rng(0)
    change = [0.5 if decade == 1940 or decade >= 1990 else 0.2 for decade in DECADES]
    popularity = rng.normal(0, change, (ngrams, len(DECADES))).cumsum(axis=1)
    return rng.poisson(200 * np.exp(popularity))


def mean_top_ratio(counts: np.ndarray, weights: np.ndarray, decade: int, top: int) -> float:
    """Of the frequencies in this decade to those in the one before."""
    total_before = total_now = 0
    for row in range(len(counts)):
        total_before += weights[row] * counts[row, decade - 1]
        total_now += weights[row] * counts[row, decade]

    # The largest ratios with their weights, and no more of them than it takes to count `top`.
    heap: list[tuple[float, int]] = []
    held = 0
    for row in range(len(counts)):
        before = counts[row, decade - 1] / total_before
        if before >= LEAST_FREQUENCY:
            ratio = counts[row, decade] / total_now / before
            if held < top or ratio > heap[0][0]:
                heapq.heappush(heap, (ratio, weights[row]))
                held += weights[row]
                while held - heap[0][1] >= top:
                    held -= heapq.heappop(heap)[1]

    excess = max(held - top, 0)
    return (sum(ratio * weight for ratio, weight in heap) - excess * heap[0][0]) / (held - excess)


def main(ngrams: int = 200_000, top: int = 10_000) -> weld.BootstrapResult:
    def top_ratios(counts: np.ndarray, weights: np.ndarray) -> list[float]:
        return [mean_top_ratio(counts, weights, at, top) for at in range(1, counts.shape[1])]

    result = weld.bootstrap(generate(ngrams), top_ratios, resamples=20, gamma=0.85, seed=0)
    print("decade  ratio  standard error")
    for at, decade in enumerate(DECADES[1:]):
        print(f"{decade:6}  {result.estimate[at]:5.3f}  {result.standard_error[at]:.4f}")
    print(result.explain())
    return result


if __name__ == "__main__":
    main()
