#include <cmath>

#include "lexer.h"
#include "sheet.h"

namespace tally {
namespace {

// Recursive descent that computes as it goes.
class Parser {
public:
    Parser(const std::string &formula, Sheet &sheet) : in_{formula.c_str()}, sheet_(sheet) { advance(); }

    double parse() {
        double result = terms();
        if (next_.kind != TOKEN_END)
            throw Error("unexpected text after the formula");
        return result;
    }

private:
    token advance() {
        token current = next_;
        next_ = next_token(&in_);
        if (next_.kind == TOKEN_INVALID)
            throw Error("cannot read the formula");
        return current;
    }

    bool accept(char symbol) {
        if (next_.kind != TOKEN_SYMBOL || next_.symbol != symbol)
            return false;
        advance();
        return true;
    }

    void expect(char symbol) {
        if (!accept(symbol))
            throw Error(std::string("expected ") + symbol);
    }

    double terms() {
        double result = factors();
        while (true) {
            if (accept('+'))
                result += factors();
            else if (accept('-'))
                result -= factors();
            else
                return result;
        }
    }

    double factors() {
        double result = power();
        while (true) {
            if (accept('*')) {
                result *= power();
            } else if (accept('/')) {
                double divisor = power();
                if (divisor == 0)
                    throw Error("division by zero");
                result /= divisor;
            } else {
                return result;
            }
        }
    }

    double power() {
        if (accept('-'))
            return -power();
        double base = operand();
        return accept('^') ? std::pow(base, power()) : base;
    }

    double operand() {
        if (accept('(')) {
            double inner = terms();
            expect(')');
            return inner;
        }
        token first = advance();
        switch (first.kind) {
        case TOKEN_NUMBER:
            return first.number;
        case TOKEN_CELL:
            return sheet_.value(Address{first.column, first.row});
        case TOKEN_NAME:
            return call(first.name, arguments());
        default:
            throw Error("expected a value");
        }
    }

    std::vector<double> arguments() {
        std::vector<double> values;
        expect('(');
        while (!accept(')')) {
            if (next_.kind == TOKEN_CELL && *in_.at == ':')
                append_range(values);
            else
                values.push_back(terms());
            accept(',');
        }
        return values;
    }

    void append_range(std::vector<double> &values) {
        token from = advance();
        expect(':');
        token to = advance();
        if (to.kind != TOKEN_CELL)
            throw Error("a range must end in a cell");
        for (double value : sheet_.values({from.column, from.row}, {to.column, to.row}))
            values.push_back(value);
    }

    cursor in_;
    Sheet &sheet_;
    token next_ = {};
};

}  // namespace

double evaluate(const std::string &formula, Sheet &sheet) { return Parser(formula, sheet).parse(); }

}  // namespace tally
