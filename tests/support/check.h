/* cmocka, and assertions about `struct error`. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/error.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

/* cmocka leaves a failed test by longjmp, but does not declare so; the analyzer needs to know. */
#define require(condition)                       \
    do {                                         \
        if (!(condition)) {                      \
            fail_msg("%s is false", #condition); \
            abort();                             \
        }                                        \
    } while (0)

#define assert_ok(call)                                 \
    do {                                                \
        struct error *error_ = (call);                  \
        if (error_) {                                   \
            fail_msg("%s: %s", #call, error_->message); \
            abort();                                    \
        }                                               \
    } while (0)

/* The call must fail, with a message that contains `text`. */
#define assert_fails(call, text)                                               \
    do {                                                                       \
        struct error *error_ = (call);                                         \
        require(error_);                                                       \
        if (!strstr(error_->message, text))                                    \
            fail_msg("\"%s\" does not mention \"%s\"", error_->message, text); \
        error_free(error_);                                                    \
    } while (0)
