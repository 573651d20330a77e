#pragma once
#include <stdio.h>
#include <stdlib.h>

#define EQUAL(actual, expected) do { \
    long long actual_ = (long long)(actual), expected_ = (long long)(expected); \
    if (actual_ != expected_) { \
        fprintf(stderr, "%s:%d: %s is %lld, not %lld\n", __FILE__, __LINE__, #actual, actual_, expected_); \
        exit(1); \
    } \
} while (0)
