#ifndef TALLY_LEXER_H
#define TALLY_LEXER_H

#ifdef __cplusplus
extern "C" {
#endif

typedef enum { TOKEN_END, TOKEN_NUMBER, TOKEN_CELL, TOKEN_NAME, TOKEN_SYMBOL, TOKEN_INVALID } token_kind;

typedef struct {
    token_kind kind;
    double number;
    int column, row;
    char symbol;
    char name[16];
} token;

typedef struct {
    const char *at;
} cursor;

token next_token(cursor *in);

#ifdef __cplusplus
}
#endif
#endif
