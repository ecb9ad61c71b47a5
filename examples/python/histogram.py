"""How many pixels of an image have each level of red, of green and of blue."""

import numpy as np

import weld


@weld.jit
def histogram(image: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    red = np.zeros(256, dtype=np.int64)
    green = np.zeros(256, dtype=np.int64)
    blue = np.zeros(256, dtype=np.int64)
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            red[image[y, x, 0]] += 1
            green[image[y, x, 1]] += 1
            blue[image[y, x, 2]] += 1
    return red, green, blue


def main() -> None:
    rng = np.random.default_rng(0)
    image = rng.binomial(255, [0.8, 0.5, 0.1], (480, 640, 3)).astype(np.uint8)
    print("commonest levels:", *(counts.argmax() for counts in histogram(image)))
    print(histogram.explain(image))


if __name__ == "__main__":
    main()
