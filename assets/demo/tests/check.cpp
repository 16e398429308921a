// Runs one test file. `A1 = FORMULA` fills a cell, and `FORMULA => VALUE` or `FORMULA => error` checks a result.

#include <cmath>
#include <fstream>
#include <iostream>

#include "sheet.h"

static bool holds(tally::Sheet &sheet, const std::string &formula, const std::string &expected) {
    std::cout << formula << "\n  expected " << expected << std::endl;
    try {
        double got = tally::evaluate(formula, sheet);
        std::cout << "  got      " << got << "\n";
        return expected != "error" && std::fabs(got - std::stod(expected)) < 1e-9;
    } catch (const tally::Error &error) {
        std::cout << "  threw    " << error.what() << "\n";
        return expected == "error";
    }
}

int main(int argc, char **argv) {
    std::ifstream file(argc == 2 ? argv[1] : "");
    if (!file)
        return 2;
    tally::Sheet sheet;
    for (std::string line; std::getline(file, line);) {
        size_t arrow = line.find(" => ");
        if (arrow == std::string::npos)
            sheet.set(line.substr(0, line.find(' ')), line.substr(line.find('=') + 1));
        else if (!holds(sheet, line.substr(0, arrow), line.substr(arrow + 4)))
            return 1;
    }
}
