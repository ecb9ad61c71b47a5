// Lazy values in C++: handles free themselves, errors are exceptions, and vectors move into Weld.

#include <iostream>
#include <memory>
#include <span>
#include <stdexcept>
#include <vector>

#include <weld.h>

using Object = std::shared_ptr<WeldObject>;

// A vec[f64] as Weld lays it out.
struct Doubles {
    const double *data;
    int64_t length;
};

// Calls a function whose last parameter is an error handle.
auto call(auto function, auto... args) {
    std::unique_ptr<WeldError, decltype(&weld_error_free)> err(weld_error_new(), weld_error_free);
    auto result = function(args..., err.get());
    if (!result) throw std::runtime_error(weld_error_message(err.get()));
    return result;
}

// Weld deletes the vector once nothing needs it.
Object hand_over(std::vector<double> elements) {
    auto *owner = new std::vector<double>(std::move(elements));
    auto release = [](void *owner) { delete static_cast<std::vector<double> *>(owner); };
    Doubles vector{owner->data(), std::ssize(*owner)};
    return {call(weld_object_data_owned, "vec[f64]", &vector, +release, owner), weld_object_free};
}

Object fragment(const char *code, const auto &...args) {
    std::vector<weld_object_t> handles{args.get()...};
    return {call(weld_object_fragment, code, handles.data(), handles.size()), weld_object_free};
}

// The pointer keeps the value alive.
template <class T> std::shared_ptr<const T> evaluate(const Object &object) {
    std::shared_ptr<WeldValue> value(call(weld_object_evaluate, object.get(), nullptr),
                                     weld_value_free);
    return {value, static_cast<const T *>(weld_value_data(value.get()))};
}

int main() {
    Object readings = hand_over({4, -1, 9, 25, -1});
    Object valid = fragment("|v| filter(v, |e| e >= 0.0)", readings);
    auto roots = evaluate<Doubles>(fragment("|v| map(v, |e| sqrt(e))", valid));
    for (double root : std::span(roots->data, roots->length)) std::cout << root << '\n';

    try {
        evaluate<double>(fragment("|v| lookup(v, 3L)", valid));
    } catch (const std::runtime_error &error) {
        std::cout << error.what() << '\n';
    }
}
