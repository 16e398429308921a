// `tally_tests --list` names the tests, and `tally_tests NAME` runs one.

#include <cmath>
#include <cstdio>
#include <cstring>

#include "sheet.h"

struct Case {
    const char *name, *formula;
    double expected;
    // Cells to fill first, as name and formula.
    std::vector<std::pair<const char *, const char *>> cells = {};
};

const double ERROR = NAN;

const Case CASES[] = {
    {"numbers.integer", "42", 42},
    {"numbers.fraction", "3.25", 3.25},
    {"numbers.leading_point", ".5", 0.5},
    {"numbers.percent", "15%", 0.15},
    {"numbers.exponent", "1.5e3", 1500},
    {"numbers.exponent_with_plus", "2E+2", 200},
    {"numbers.exponent_with_minus", "25e-1", 2.5},
    {"numbers.exponent_without_digits", "2e", ERROR},
    {"arithmetic.precedence", "2 + 3 * 4", 14},
    {"arithmetic.left_to_right", "10 - 4 - 3", 3},
    {"arithmetic.parentheses", "(2 + 3) * 4", 20},
    {"arithmetic.division", "7 / 2", 3.5},
    {"arithmetic.negation", "-3 * -2", 6},
    {"arithmetic.powers", "2 ^ 3 ^ 2", 512},
    {"arithmetic.small_rate", "2000 * 5e-3", 10},
    {"errors.division_by_zero", "1 / 0", ERROR},
    {"errors.unclosed_parenthesis", "(1 + 2", ERROR},
    {"errors.missing_operand", "1 +", ERROR},
    {"errors.stray_character", "1 $ 2", ERROR},
    {"errors.trailing_text", "1 2", ERROR},
    {"errors.unknown_function", "GUESS(1)", ERROR},
    {"errors.no_arguments", "SUM()", ERROR},
    {"cells.reference", "A1 + 1", 6, {{"A1", "5"}}},
    {"cells.lower_case", "b2", 7, {{"B2", "7"}}},
    {"cells.chain", "A3", 8, {{"A1", "2"}, {"A2", "A1 * 2"}, {"A3", "A2 * 2"}}},
    {"cells.overwritten", "A1", 2, {{"A1", "1"}, {"A1", "2"}}},
    {"cells.never_set", "C9 + 1", 1},
    {"cells.circular", "A1", ERROR, {{"A1", "B1"}, {"B1", "A1"}}},
    {"ranges.column", "SUM(A1:A3)", 6, {{"A1", "1"}, {"A2", "2"}, {"A3", "3"}}},
    {"ranges.rectangle", "SUM(A1:B2)", 10, {{"A1", "1"}, {"A2", "2"}, {"B1", "3"}, {"B2", "4"}}},
    {"ranges.backwards", "SUM(A2:A1)", 3, {{"A1", "1"}, {"A2", "2"}}},
    {"ranges.right_to_left_with_gap", "SUM(C1:A1)", 4, {{"A1", "1"}, {"C1", "3"}}},
    {"ranges.blank_cell", "COUNT(A1:A2)", 1, {{"A1", "1"}, {"A2", ""}}},
    {"ranges.open_ended", "SUM(A1:)", ERROR},
    {"functions.sum", "SUM(1, 2, 3)", 6},
    {"functions.average", "AVERAGE(1, 2, 6)", 3},
    {"functions.min", "MIN(4, 2, 9)", 2},
    {"functions.max", "MAX(4, 2, 9)", 9},
    {"functions.count", "COUNT(4, 2, 9)", 3},
    {"functions.round", "ROUND(2.567, 1)", 2.6},
    {"functions.nested", "MAX(SUM(1, 2), ROUND(2.4))", 3},
    {"functions.median_of_three", "MEDIAN(9, 1, 4)", 4},
    {"functions.median_of_four", "MEDIAN(9, 1, 4, 2)", 3},
};

static bool passes(const Case &test) {
    tally::Sheet sheet;
    for (auto cell : test.cells)
        sheet.set(cell.first, cell.second);
    try {
        double got = tally::evaluate(test.formula, sheet);
        std::printf("%s\n  expected %g\n  got      %g\n", test.formula, test.expected, got);
        return std::fabs(got - test.expected) < 1e-9;
    } catch (const tally::Error &error) {
        std::printf("%s\n  threw: %s\n", test.formula, error.what());
        return std::isnan(test.expected);
    }
}

int main(int argc, char **argv) {
    bool listing = argc == 2 && std::strcmp(argv[1], "--list") == 0;
    for (const Case &test : CASES) {
        if (listing)
            std::puts(test.name);
        else if (argc == 2 && std::strcmp(argv[1], test.name) == 0)
            return passes(test) ? 0 : 1;
    }
    return listing ? 0 : 2;
}
