#include "sidecar/messages/codec.h"

#include <criterion/criterion.h>

enum colour {
    RED,
    GREEN,
    COLOURS
};

DEFINE_ENUM_FIELD(colour, COLOURS)

#define SAMPLE_FIELDS(REQUIRED, OPTIONAL)                                                          \
    REQUIRED(int, count)                                                                           \
    REQUIRED(colour, colour) REQUIRED(number, seconds) OPTIONAL(text, why) OPTIONAL(flag, urgent)
DEFINE_MESSAGE(sample, "test.sample", SAMPLE_FIELDS)

static bool decodes(const char *body)
{
    struct sample sample;
    struct message *message = message_new("test.sample", json_loads(body, 0, NULL));
    bool decoded = sample_decode(message, &sample);
    message_unref(message);
    return decoded;
}

Test(codec, a_message_comes_back_as_it_was_sent)
{
    struct sample out;
    struct message *message = sample_encode(&(struct sample){-3, GREEN, 1.5, "caf\xe9", true});
    cr_assert_str_eq(message->type, "test.sample");
    cr_assert(sample_decode(message, &out));
    cr_assert(out.count == -3 && out.colour == GREEN && out.seconds == 1.5 && out.urgent);
    cr_assert_str_eq(out.why, "caf?");
    message_unref(message);
}

Test(codec, a_missing_or_mistyped_field_is_refused_and_counted)
{
    cr_assert(decodes("{\"count\": 1, \"colour\": 0, \"seconds\": 2, \"later\": []}"));
    cr_assert_not(decodes("{\"colour\": 0, \"seconds\": 2}"));
    cr_assert_not(decodes("{\"count\": 4294967296, \"colour\": 0, \"seconds\": 2}"));
    cr_assert_not(decodes("{\"count\": 1, \"colour\": 2, \"seconds\": 2}"));
    cr_assert_not(decodes("{\"count\": 1, \"colour\": 0, \"seconds\": 2, \"why\": 7}"));
    cr_assert_eq(codec_refused(), 4);
}
