#pragma once

#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace tally {

struct Error : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct Address {
    int column, row;

    bool operator<(const Address &other) const {
        return column != other.column ? column < other.column : row < other.row;
    }
};

class Sheet {
public:
    void set(const std::string &name, const std::string &formula);
    void clear(const std::string &name);
    double value(const std::string &name);
    double value(Address address);
    std::vector<double> values(Address from, Address to);

private:
    struct Cell {
        std::string formula;
        bool visiting;
    };

    Cell *find(Address address);
    double compute(Cell &cell);

    std::map<Address, Cell> cells_;
};

double evaluate(const std::string &formula, Sheet &sheet);
double call(const std::string &function, std::vector<double> arguments);

}  // namespace tally
