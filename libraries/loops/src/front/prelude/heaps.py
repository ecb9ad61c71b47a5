"""The module `heapq`. Items end up where CPython puts them."""


def _rise(heap: list, top: int, place: int, item: Any) -> None:
    while place > top and item < heap[(place - 1) >> 1]:
        heap[place] = heap[(place - 1) >> 1]
        place = (place - 1) >> 1
    heap[place] = item


def _refill(heap: list, top: int, item: Any) -> None:
    place = top
    while 2 * place + 2 < len(heap):
        child = 2 * place + 2 - int(heap[2 * place + 1] < heap[2 * place + 2])
        heap[place] = heap[child]
        place = child
    if 2 * place + 1 < len(heap):
        heap[place] = heap[2 * place + 1]
        place = 2 * place + 1
    _rise(heap, top, place, item)


def heapq_heappush(heap: list, item: Any) -> None:
    heap.append(item)
    _rise(heap, 0, len(heap) - 1, item)


def heapq_heappop(heap: list) -> Any:
    last = heap.pop()
    return heapq_heapreplace(heap, last) if heap else last


def heapq_heapreplace(heap: list, item: Any) -> Any:
    least = heap[0]
    _refill(heap, 0, item)
    return least


def heapq_heappushpop(heap: list, item: Any) -> Any:
    return heapq_heapreplace(heap, item) if heap and heap[0] < item else item


def heapq_heapify(heap: list) -> None:
    for top in range(len(heap) // 2 - 1, -1, -1):
        _refill(heap, top, heap[top])


def heapq_nsmallest(n: int, iterable: Iterable, key: Callable | None = None) -> list:
    return sorted(iterable, key=key)[: max(n, 0)]


def heapq_nlargest(n: int, iterable: Iterable, key: Callable | None = None) -> list:
    return sorted(iterable, key=key, reverse=True)[: max(n, 0)]


def heapq_merge(
    *iterables: Iterable, key: Callable | None = None, reverse: bool = False
) -> Iterator:
    def is_before(a: Any, b: Any) -> bool:
        first, second = (a, b) if key is None else (key(a), key(b))
        return second < first if reverse else first < second

    return iter(_fold(lambda merged, it: _merged(merged, list(it), is_before), [], iterables))


def _merged(earlier: list, later: list, is_before: Callable) -> list:
    merged, taken = [], 0
    for item in earlier:
        while taken < len(later) and is_before(later[taken], item):
            merged.append(later[taken])
            taken += 1
        merged.append(item)
    return merged + later[taken:]
