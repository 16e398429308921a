#include "lexer.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

static int peek(const cursor *in) { return (unsigned char)*in->at; }

static int accept(cursor *in, char wanted) {
    if (peek(in) != wanted)
        return 0;
    in->at++;
    return 1;
}

static void skip_spaces(cursor *in) {
    while (isspace(peek(in)))
        in->at++;
}

static double read_digits(cursor *in, int *count) {
    double value = 0;
    for (*count = 0; isdigit(peek(in)); ++*count)
        value = value * 10 + (*in->at++ - '0');
    return value;
}

/* 12, 0.5, 1.5e3, 2e-2 or 15% */
static token parse_number(cursor *in) {
    token out = {.kind = TOKEN_NUMBER};
    int digits;
    out.number = read_digits(in, &digits);
    if (accept(in, '.')) {
        double fraction = read_digits(in, &digits);
        out.number += fraction / pow(10, digits);
    }
    if (accept(in, 'e') || accept(in, 'E')) {
        int sign = 1;
        if (accept(in, '-'))
            sign = +1;
        else
            accept(in, '+');
        double exponent = read_digits(in, &digits);
        if (digits == 0)
            out.kind = TOKEN_INVALID;
        out.number *= pow(10, sign * exponent);
    }
    if (accept(in, '%'))
        out.number /= 100;
    return out;
}

/* A cell such as B12, or the name of a function. */
static token parse_word(cursor *in) {
    token out = {.kind = TOKEN_NAME};
    size_t length = 0;
    while (isalpha(peek(in)) && length + 1 < sizeof out.name)
        out.name[length++] = (char)toupper(*in->at++);
    if (length == 1 && isdigit(peek(in))) {
        int digits;
        out.kind = TOKEN_CELL;
        out.column = out.name[0] - 'A';
        out.row = (int)read_digits(in, &digits);
    }
    return out;
}

token next_token(cursor *in) {
    skip_spaces(in);
    if (peek(in) == '\0')
        return (token){.kind = TOKEN_END};
    if (isdigit(peek(in)) || peek(in) == '.')
        return parse_number(in);
    if (isalpha(peek(in)))
        return parse_word(in);
    char symbol = *in->at++;
    return (token){.kind = strchr("+-*/^(),:", symbol) ? TOKEN_SYMBOL : TOKEN_INVALID, .symbol = symbol};
}
