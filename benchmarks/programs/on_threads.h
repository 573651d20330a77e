#pragma once
#include <thread>
#include <vector>

// Calls `work(first, end)` for equal shares of `count` items, each on a thread of its own.
template <class Work> static void on_threads(size_t threads, size_t count, Work work) {
    std::vector<std::thread> helpers;
    for (size_t t = 1; t < threads; t++) helpers.emplace_back(work, count * t / threads, count * (t + 1) / threads);
    work(0, count / threads);
    for (auto &helper : helpers) helper.join();
}
